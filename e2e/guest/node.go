//go:build linux

package guest

import (
	_ "embed"
	"testing"
)

// Where a guest keeps the files that scenarios most often replace.
const (
	NodebootPath      = "/usr/bin/nodeboot"
	KubeletPath       = "/usr/bin/kubelet"
	KubeletConfigPath = "/var/lib/kubelet/config.yaml"
	// KubeletWantsPath is the link that enables the kubelet.
	KubeletWantsPath = "/etc/systemd/system/multi-user.target.wants/kubelet.service"

	kubeletStore = "/opt/kubelets/"
)

var (
	// KubeletConfig is the node's config.yaml. More top-level keys can be appended.
	//go:embed node/config.yaml
	KubeletConfig string
	//go:embed node/kubelet.service
	kubeletUnit string
	//go:embed node/10-kubeadm.conf
	kubeadmDropIn string
	//go:embed node/e2e-agent.service
	agentUnit string
)

// nodeFiles are what turns an image into a node. They stay out of the cached
// image because they change often.
func nodeFiles(t *testing.T, opts Options) Files {
	t.Helper()
	versions := opts.Kubelets
	if len(versions) == 0 {
		versions = []string{"1.30"}
	}
	flags := "--container-runtime-endpoint=unix:///run/containerd/containerd.sock"
	if versions[0] < "1.24" { // These default to Docker.
		flags += " --container-runtime=remote"
	}
	files := agentFiles(t).With(Files{
		"/usr/lib/systemd/system/kubelet.service":                   Text(kubeletUnit),
		"/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf": Text(kubeadmDropIn),
		"/etc/default/kubelet":                                      Text("KUBELET_EXTRA_ARGS=\n"),
		"/var/lib/kubelet/kubeadm-flags.env":                        Text(`KUBELET_KUBEADM_ARGS="` + flags + "\"\n"),

		KubeletPath:       HostProgram(Kubelet(t, versions[0])),
		KubeletConfigPath: Text(KubeletConfig),
		KubeletWantsPath:  Symlink("/usr/lib/systemd/system/kubelet.service"),
	})
	if len(versions) > 1 {
		for _, version := range versions {
			files[kubeletStore+version] = HostProgram(Kubelet(t, version))
		}
	}
	if _, replaced := opts.Files[NodebootPath]; !replaced {
		files[NodebootPath] = nodebootProgram(t)
	}
	return files.With(opts.Files)
}

func agentFiles(t *testing.T) Files {
	t.Helper()
	return Files{
		"/usr/local/sbin/e2e-agent":                                  Build(t, "./e2e/guest/agent/e2e-agent"),
		"/etc/systemd/system/e2e-agent.service":                      Text(agentUnit),
		"/etc/systemd/system/sysinit.target.wants/e2e-agent.service": Symlink("../e2e-agent.service"),
	}
}
