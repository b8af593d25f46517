package layout

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
)

// Carrier is the way that arguments get to a kubelet.
type Carrier int

// The carriers.
const (
	// NoKubelet is for a host with no kubelet to configure.
	NoKubelet Carrier = iota
	// Environment extends a variable of the unit's ExecStart, through a file that prestart writes.
	Environment
)

// Files that prestart writes. They are under /run, so that none outlives nodeboot by more than a boot.
const (
	EnvFile    = "/run/nodeboot/kubelet.env"
	MergedCopy = "/run/nodeboot/kubelet-config.yaml"
)

// Wiring is plain data: which units a host has, and where its settings go.
type Wiring struct {
	Layout string
	host.Where
	Kubelet host.Kubelet // the baseline
	Carrier Carrier
	Command host.Command // of the kubelet's unit, for Environment

	// SettingsFile holds nodeboot's kubelet fields, as a drop-in.
	SettingsFile string
	// MergedFile, if set, is a copy of the host's whole configuration with those fields in it, for a kubelet that reads no drop-in of ours.
	MergedFile string
	// Pointer holds the arguments that make the kubelet read one or the other.
	Pointer []kubelet.Arg

	// Obstacle is why no setting can reach this kubelet at present.
	Obstacle *diag.Problem
}

// Files lists the files that nodeboot may own on this host.
func (w Wiring) Files() []string {
	files := []string{
		host.SysctlDropIn, host.LogindDropIn, host.UnitDropIn(w.RuntimeUnit),
		ownDropInDir + "/" + host.OwnName, w.SettingsFile, host.UnitDropIn(w.KubeletUnit),
	}
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

// ViaCopy returns the wiring with a merged copy in place of the drop-in, where the host allows that.
func (w Wiring) ViaCopy() Wiring {
	if w.Carrier == Environment && w.Kubelet.ConfigDir == "" {
		w.MergedFile, w.Pointer = MergedCopy, []kubelet.Arg{{Name: "config", Value: MergedCopy}}
	}
	return w
}
