package layout

import (
	"errors"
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
		recognise: func(root rootfs.Root) bool { return host.UnitPath(root, kubeletUnit) != "" },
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

func openUnit(root rootfs.Root) (Host, error) {
	unit, err := host.ReadUnit(root, kubeletUnit)
	if err != nil {
		return Host{}, err
	}
	command, err := host.ReadCommand(root, unit)
	if err != nil {
		return Host{}, err
	}
	program, args := splitCommand(root, command)
	wire := func(version kubelet.Version) Wiring {
		w := wireUnit(root, version, command, kubelet.ParseCommandLine(args))
		if program == "" && len(command.Words) > 0 {
			w.Obstacle = new(diag.Newf(diag.Failure, "kubelet-wrapped", command.ExecStart.Place,
				"the unit starts the kubelet through %s, so nodeboot cannot see or extend its arguments", command.Words[0].Text).
				Fixf("Run the kubelet itself in ExecStart, and move the rest to ExecStartPre."))
		}
		return w
	}
	return Host{Program: program, HasHelp: true, Package: "kubelet", Where: stockWhere(), wire: wire}, nil
}

// splitCommand finds the kubelet in a command, also behind the likes of env and nice.
// A script or a shell has no such word, and must not be run to learn a version.
func splitCommand(root rootfs.Root, command host.Command) (program string, args []kubelet.Text) {
	isKubelet := regexp.MustCompile(`^(/\S*/)?kubelet([-_.]v?\d[\w.+-]*)?$`)
	for i, word := range command.Words {
		if isKubelet.MatchString(word.Text) {
			return locate(root, word.Text), command.Words[i+1:]
		}
		if i == 0 && !slices.Contains([]string{"env", "nice", "ionice", "taskset", "chrt", "numactl"}, path.Base(word.Text)) {
			break
		}
	}
	return "", nil
}

// locate searches systemd's own path for a bare name.
func locate(root rootfs.Root, program string) string {
	if path.IsAbs(program) {
		return program
	}
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin"} {
		if file := path.Join(dir, program); root.Exists(file) {
			return file
		}
	}
	return path.Join("/usr/bin", program)
}

func wireUnit(root rootfs.Root, version kubelet.Version, command host.Command, args []kubelet.Arg) Wiring {
	baseline, err := host.ReadKubelet(root, version, args)
	w := Wiring{Kubelet: baseline, Carrier: Environment, Command: command, SettingsFile: path.Join(ownDropInDir, host.OwnName)}
	if problem, ok := errors.AsType[diag.Problem](err); ok {
		w.Obstacle = &problem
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
	if strangers, err := host.KubeletDropIns(root, ownDropInDir); version < dropInsSince || len(strangers) > 0 || err != nil {
		return w.ViaCopy()
	}
	w.Pointer = []kubelet.Arg{{Name: "config-dir", Value: ownDropInDir}}
	return w
}
