//go:build linux

package guest

import (
	"fmt"
	"strconv"
	"strings"
)

// Image is the one container image in a guest. It holds busybox.
const Image = "localhost/busybox:e2e"

// PodDir is a directory of the guest that every pod has at /out.
const PodDir = "/var/lib/e2e-pods"

// A Pod is a static pod whose one container, "main", idles until it is stopped.
type Pod struct {
	Name string // In Kubernetes, the pod is Name + "-node".
	// Setup is shell that runs first, in the container's main process.
	Setup string
	// PreStop is the shell of a preStop hook.
	PreStop string
}

const podManifest = `apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 120
  volumes:
  - {name: out, hostPath: {path: %s, type: DirectoryOrCreate}}
  containers:
  - name: main
    image: %s
    imagePullPolicy: Never
    volumeMounts: [{name: out, mountPath: /out}]
    command: [sh, -ec, %s, e2e-pod-%[1]s]
`

// File returns the pod's manifest, so that Options.Files can start it at boot.
func (p Pod) File() Files {
	return Files{p.path(): Text(p.manifest())}
}

func (p Pod) path() string { return "/etc/kubernetes/manifests/" + p.Name + ".yaml" }

func (p Pod) manifest() string {
	script := strings.Join([]string{
		"trap 'exit 0' TERM",
		p.Setup,
		// The boot id tells this report from one that an earlier boot left.
		"read -r boot </proc/sys/kernel/random/boot_id",
		`echo "$boot $(ulimit -Sn):$(ulimit -Hn)" >/out/` + p.Name + ".started",
		"sleep 999999 & wait",
	}, "\n")
	manifest := fmt.Sprintf(podManifest, p.Name, PodDir, Image, strconv.Quote(script))
	if p.PreStop != "" {
		manifest += fmt.Sprintf("    lifecycle: {preStop: {exec: {command: [sh, -ec, %q]}}}\n", p.PreStop)
	}
	return manifest
}

// A Container is a pod's container, as it was when it started.
type Container struct {
	PID    int    // in the guest
	Nofile string // "SOFT:HARD", as the container's own ulimit reported
}

// StartPod gives the kubelet a new pod, and waits for it to run.
func (g *Guest) StartPod(p Pod) Container {
	g.t.Helper()
	g.WriteFile(p.path(), p.manifest())
	return g.WaitPod(p.Name)
}

// WaitPod waits for a pod to run. If a later call returns the same Container,
// the pod was not restarted in between.
func (g *Guest) WaitPod(name string) Container {
	g.t.Helper()
	boot := strings.TrimSpace(g.ReadFile("/proc/sys/kernel/random/boot_id"))
	var container Container
	g.Eventually("pod "+name+" to run", func() error {
		var report []byte
		if err := g.call("Read", PodDir+"/"+name+".started", &report); err != nil {
			return err
		}
		if _, err := fmt.Sscanf(string(report), boot+" %s\n", &container.Nofile); err != nil {
			return fmt.Errorf("it has not started in this boot: %w", err)
		}
		process := g.Run("pgrep --oldest --full ' e2e-pod-" + name + "$'")
		if _, err := fmt.Sscan(process.Stdout, &container.PID); err != nil {
			return fmt.Errorf("it has no process: %w", err)
		}
		return nil
	})
	return container
}
