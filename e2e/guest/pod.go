//go:build linux

package guest

import (
	"cmp"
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
	// Image, if set, is a copy of busybox that is pulled at each start.
	Image string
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
    imagePullPolicy: %s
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
	pull := "Never"
	if p.Image != "" {
		pull = "Always"
	}
	manifest := fmt.Sprintf(podManifest, p.Name, PodDir, cmp.Or(p.Image, Image), pull, strconv.Quote(script))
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
	g.AddPod(p)
	return g.WaitPod(p.Name)
}

// AddPod gives the kubelet a new pod.
func (g *Guest) AddPod(p Pod) {
	g.t.Helper()
	g.WriteFile(p.path(), p.manifest())
}

// WaitSurvivor is WaitPod for a pod that must outlive restarts of containerd. On a slow guest, containerd
// may give a container a second shim and then lose the pod at its next restart, so such a pod is made anew.
func (g *Guest) WaitSurvivor(p Pod) Container {
	g.t.Helper()
	const attempts = 10
	for range attempts {
		container := g.WaitPod(p.Name)
		if g.Run(fmt.Sprintf(`grep -q "$(grep -om1 '[0-9a-f]\{64\}' /proc/%d/cgroup)" /proc/$(($(ps -o ppid= -p %[1]d)))/cmdline`, container.PID)).Code != 0 {
			return container
		}
		g.t.Logf("pod %s got a second shim, and is made anew", p.Name)
		g.Sh(fmt.Sprintf("rm %s %s/%s.started; kill -9 %d", p.path(), PodDir, p.Name, container.PID))
		g.WaitUntil(fmt.Sprintf("! pgrep --full ' e2e-pod-%s$'", p.Name))
		g.Sh(fmt.Sprintf("rm -f %s/%s.started %[1]s/drained", PodDir, p.Name))
		// Another manifest is another pod, so the kubelet need not have finished with the old one.
		g.WriteFile(p.path(), strings.Replace(p.manifest(), "metadata: {", fmt.Sprintf("metadata: {labels: {after: p%d}, ", container.PID), 1))
	}
	g.t.Fatalf("pod %s got a second shim %d times", p.Name, attempts)
	return Container{}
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
