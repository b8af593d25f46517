package layout

import (
	"cmp"
	"path"
	"regexp"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

const (
	kubeletUnit  = "kubelet.service"
	ownDropInDir = "/etc/kubernetes/kubelet.conf.d"

	// dropInsSince is when --config-dir stopped needing an alpha switch.
	dropInsSince kubelet.Version = 30
	// brokenDropIns is the version in which a drop-in resets every field that it does not name.
	brokenDropIns kubelet.Version = 28
)

// plain is any host with units of its own for the kubelet and containerd. kOps makes such hosts.
func plain() family {
	return family{
		name:      "plain",
		recognise: func(r *rootfs.Reader) use { return usualIf(host.UnitPath(r, kubeletUnit) != "") },
		open:      openUnit,
	}
}

func stockWhere() host.Where {
	return host.Where{
		KubeletUnit:   kubeletUnit,
		RuntimeUnit:   "containerd.service",
		RuntimeConfig: "/etc/containerd/config.toml",
		Socket:        "/run/containerd/containerd.sock",
	}
}

func openUnit(r *rootfs.Reader) Host {
	return openUnitFile(r, host.UnitPath(r, kubeletUnit))
}

func openUnitFile(r *rootfs.Reader, file string) Host {
	command := host.ReadCommand(r, host.ReadUnitFile(r, kubeletUnit, file))
	program, args := findProgram(r, command, `kubelet([-_.]v?\d[\w.+-]*)?`)
	wire := func(version kubelet.Version) Wiring {
		w := wireUnit(r, version, command, kubelet.ParseCommandLine(args))
		if program == "" && len(command.Words) > 0 {
			w.Obstacle = wrapped(command, "the kubelet")
		}
		return w
	}
	return Host{Program: program, HasHelp: true, Package: "kubelet", Where: stockWhere(), wire: wire}
}

func readCommand(r *rootfs.Reader, unit string) host.Command {
	return host.ReadCommand(r, host.ReadUnit(r, unit))
}

func wrapped(command host.Command, program string) *diag.Problem {
	return new(diag.Newf(diag.Failure, "kubelet-wrapped", command.ExecStart.Place,
		"the unit starts %s through %s, so nodeboot cannot see or extend its arguments", program, command.Words[0].Text).
		Fixf("Run %s itself in ExecStart, and move the rest to ExecStartPre.", program))
}

// findProgram finds a program in a command by a pattern for its name, also behind the likes of env and nice.
// A script or a shell has no such word, and must not be run to learn a version.
func findProgram(r *rootfs.Reader, command host.Command, name string) (program string, args []kubelet.Text) {
	isProgram := regexp.MustCompile(`^(/\S*/)?` + name + `$`)
	for i, word := range command.Words {
		if isProgram.MatchString(word.Text) {
			return locate(r, word.Text), command.Words[i+1:]
		}
		if i == 0 && !slices.Contains([]string{"env", "nice", "ionice", "taskset", "chrt", "numactl"}, path.Base(word.Text)) {
			break
		}
	}
	return "", nil
}

// locate searches systemd's own path for a bare name.
func locate(r *rootfs.Reader, program string) string {
	if path.IsAbs(program) {
		return program
	}
	return cmp.Or(host.FindProgram(r, program), path.Join("/usr/bin", program))
}

func wireUnit(r *rootfs.Reader, version kubelet.Version, command host.Command, args []kubelet.Arg) Wiring {
	baseline, obstacle := host.ReadKubelet(r, version, args)
	w := Wiring{Kubelet: baseline, Obstacle: obstacle, Carrier: environment{command}, SettingsFile: path.Join(ownDropInDir, host.OwnName)}
	// Other installers call kubeadm too, with units of their own.
	if main := baseline.Main; main != nil && (usesKubeadm(r) || r.Exists(path.Join(path.Dir(main.Path), "kubeadm-flags.env"))) {
		w.dump = main.Path
	}
	if baseline.ConfigDir != "" {
		w.SettingsFile = path.Join(baseline.ConfigDir, host.OwnName)
		if version == brokenDropIns {
			w.Obstacle = new(diag.Newf(diag.Failure, "broken-drop-ins", command.ExecStart.Place,
				"this kubelet has --config-dir, and on %s a drop-in resets every field that it does not name", version).
				Fixf("Upgrade the kubelet, or remove --config-dir."))
		}
		return w
	}
	// Pointing at our directory would also load whatever else someone has left in it.
	if aside := r.Root.Reader(); version < dropInsSince || len(host.KubeletDropIns(aside, ownDropInDir)) > 0 || aside.Err() != nil {
		return w.ViaCopy()
	}
	w.pointer = []kubelet.Arg{{Name: "config-dir", Value: ownDropInDir}}
	return w
}
