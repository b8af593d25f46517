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
	return openUnitFile(root, host.UnitPath(root, kubeletUnit))
}

func openUnitFile(root rootfs.Root, file string) (Host, error) {
	_, command, err := readUnit(root, kubeletUnit, file)
	if err != nil {
		return Host{}, err
	}
	program, args := findProgram(root, command, `kubelet([-_.]v?\d[\w.+-]*)?`)
	wire := func(version kubelet.Version) Wiring {
		w := wireUnit(root, version, command, kubelet.ParseCommandLine(args))
		if program == "" && len(command.Words) > 0 {
			w.Obstacle = wrapped(command, "the kubelet")
		}
		return w
	}
	return Host{Program: program, HasHelp: true, Package: "kubelet", Where: stockWhere(), wire: wire}, nil
}

func readUnit(root rootfs.Root, name, file string) (host.Unit, host.Command, error) {
	unit, err := host.ReadUnitFile(root, name, file)
	if err != nil {
		return unit, host.Command{}, err
	}
	command, err := host.ReadCommand(root, unit)
	return unit, command, err
}

func wrapped(command host.Command, program string) *diag.Problem {
	return new(diag.Newf(diag.Failure, "kubelet-wrapped", command.ExecStart.Place,
		"the unit starts %s through %s, so nodeboot cannot see or extend its arguments", program, command.Words[0].Text).
		Fixf("Run %s itself in ExecStart, and move the rest to ExecStartPre.", program))
}

// obstacleOf returns the problem in an error of host.ReadKubelet, if there is one.
func obstacleOf(err error) *diag.Problem {
	if problem, ok := errors.AsType[diag.Problem](err); ok {
		return &problem
	}
	return nil
}

// findProgram finds a program in a command by a pattern for its name, also behind the likes of env and nice.
// A script or a shell has no such word, and must not be run to learn a version.
func findProgram(root rootfs.Root, command host.Command, name string) (program string, args []kubelet.Text) {
	isProgram := regexp.MustCompile(`^(/\S*/)?` + name + `$`)
	for i, word := range command.Words {
		if isProgram.MatchString(word.Text) {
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
	w.Obstacle = obstacleOf(err)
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
