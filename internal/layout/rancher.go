package layout

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// rancher is k3s, or RKE2, which is built on it. One program starts both containerd and the kubelet.
type rancher struct {
	name  string
	units []string // the server's and the agent's
	// always holds the flags that it passes on every version, and early those that it adds before rancherDropInsSince.
	always, early []string
}

func k3s() family {
	return rancher{
		name:  "k3s",
		units: []string{"k3s.service", "k3s-agent.service"},
		early: []string{"allowed-unsafe-sysctls"},
	}.family()
}

func rke2() family {
	f := rancher{
		name:   "rke2",
		units:  []string{"rke2-server.service", "rke2-agent.service"},
		always: []string{"file-check-frequency=5s", "sync-frequency=30s", "volume-plugin-dir=/var/lib/kubelet/volumeplugins"},
	}.family()
	// RKE2 writes the kubelet's log itself, and keeps all of klog's old flags for that.
	f.consumed = []string{
		"add-dir-header", "alsologtostderr", "log-backtrace-at", "log-dir", "log-file", "log-file-max-size",
		"logtostderr", "one-output", "skip-headers", "skip-log-headers", "stderrthreshold",
	}
	return f
}

func (r rancher) family() family {
	return family{name: r.name, recognise: r.recognise, open: r.open}
}

// recognise passes over an installation that is out of use beside a kubelet's own unit.
func (r rancher) recognise(root rootfs.Root) bool {
	units := r.installedUnits(root)
	return len(units) > 0 && (host.UnitPath(root, kubeletUnit) == "" ||
		slices.ContainsFunc(units, func(unit string) bool { return useOf(root, unit) != unused }))
}

// installedUnits finds the usual units, and those that the installer was told to name otherwise.
func (r rancher) installedUnits(root rootfs.Root) []string {
	units := slices.DeleteFunc(slices.Clone(r.units), func(name string) bool { return host.UnitPath(root, name) == "" })
	named, _ := root.Glob("/etc/systemd/system/" + r.name + "-*.service") // reading the unit reports such an error
	for _, file := range named {
		if name := path.Base(file); !slices.Contains(r.units, name) && r.runsNode(root, name) {
			units = append(units, name)
		}
	}
	return units
}

// runsNode tells a node's unit from the likes of a backup job with a similar name.
func (r rancher) runsNode(root rootfs.Root, name string) bool {
	_, command, err := readUnit(root, name, host.UnitPath(root, name))
	_, args := r.splitCommand(root, command)
	return err == nil && slices.ContainsFunc(args, func(word kubelet.Text) bool { return word.Text == "server" || word.Text == "agent" })
}

func (r rancher) splitCommand(root rootfs.Root, command host.Command) (program string, args []kubelet.Text) {
	return findProgram(root, command, r.name+`(-arm64|-armhf|[-_.]v?\d[\w.+-]*)?`)
}

// chooseUnit returns the unit in use. Until there is just one, the others are its twins: RKE2 installs both of its
// units and enables neither. A twin stays one while it has nodeboot's drop-in, so that enabling a unit changes no plan.
func (r rancher) chooseUnit(root rootfs.Root) (unit string, twins []string) {
	units := r.installedUnits(root)
	noneInstalled := len(units) == 0
	for _, name := range r.units {
		if !slices.Contains(units, name) && (noneInstalled || root.Exists(host.UnitDropIn(name))) {
			units = append(units, name)
		}
	}
	tended := func(name string) int {
		u, _ := host.ReadUnit(root, name) // the caller reports an error in the one that is chosen
		return len(u.DropIns)
	}
	slices.SortStableFunc(units, func(a, b string) int {
		return cmp.Or(cmp.Compare(useOf(root, b), useOf(root, a)), cmp.Compare(tended(b), tended(a)))
	})
	return units[0], slices.DeleteFunc(units[1:], func(other string) bool {
		return useOf(root, other) < useOf(root, units[0]) && !root.Exists(host.UnitDropIn(other))
	})
}

func (r rancher) open(root rootfs.Root) (Host, error) {
	name, twins := r.chooseUnit(root)
	unit, command, err := readUnit(root, name, host.UnitPath(root, name))
	if err != nil {
		return Host{}, err
	}
	env, err := host.Environment(root, unit)
	if err != nil {
		return Host{}, err
	}
	program, words := r.splitCommand(root, command)
	prefix := strings.ToUpper(r.name)
	options, obstacle := readRancherOptions(root, words, env[prefix+"_CONFIG_FILE"], "/etc/rancher/"+r.name+"/config.yaml")
	if program == "" && len(command.Words) > 0 {
		obstacle = wrapped(command, r.name)
	}
	agentDir := path.Join("/", cmp.Or(options.last("data-dir"), env[prefix+"_DATA_DIR"], "/var/lib/rancher/"+r.name), "agent")

	where := host.Where{RuntimeUnit: name, RuntimeConfig: agentDir + "/etc/containerd/config.toml", Socket: "/run/k3s/containerd/containerd.sock"}
	if endpoint := options.last("container-runtime-endpoint"); endpoint != "" {
		where = stockWhere()
		where.Socket = strings.TrimPrefix(endpoint, "unix://")
	}
	where.KubeletUnit = name

	wire := func(version kubelet.Version) Wiring {
		w := r.wire(root, version, options, agentDir)
		w.Twins, w.Obstacle = twins, cmp.Or(obstacle, w.Obstacle)
		return w
	}
	return Host{Program: program, Where: where, wire: wire}, nil
}
