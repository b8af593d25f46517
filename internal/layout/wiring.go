package layout

import (
	"slices"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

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
	// KubeletArg lists them in a drop-in of the configuration of the program that starts the kubelet.
	KubeletArg
	// NodeConfig hands them to a Generator in one file, along with the fields and the pinned limits.
	NodeConfig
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

	// Twins are units that may yet take the place of the kubelet's, and so get the same drop-in.
	Twins []string
	// PrivateDir is a directory above SettingsFile that its owner would make for root alone.
	PrivateDir string
	// LaterArgs are those of the host's flags that come after nodeboot's.
	LaterArgs []kubelet.Arg

	// ArgsFile holds the arguments, for KubeletArg.
	ArgsFile string
	// Joined names the flags that ArgsFile must mark as additions, or they would replace the program's own.
	Joined []string
	// ArgsObstacle is why ArgsFile would not reach the kubelet whole.
	ArgsObstacle *diag.Problem

	// Generator is set where the kubelet's files and the base runtime spec are written anew at each boot.
	Generator *Generator
}

// Generator is a program that writes the kubelet's files and the base runtime spec, and what it has written.
// Once it has read nodeboot's NodeConfig those hold nodeboot's values too, and so does Wiring.Kubelet.
type Generator struct {
	Name, Unit string
	Written    time.Time // when it last ran; zero in an image, whose user-data is yet to come
	DropIn     int       // the index in Kubelet.DropIns of the one that it merges every NodeConfig into
	Spec       string
	Pins       []specs.POSIXRlimit // that Spec has, or will have
	Repinned   Repinned
}

// Repinned is the last list of pins in a NodeConfig file of the host's.
type Repinned struct {
	Pins     []specs.POSIXRlimit
	Place    diag.Place
	Outranks bool
}

// Files lists the files that nodeboot may own on this host.
func (w Wiring) Files() []string {
	files := []string{
		host.SysctlDropIn, host.LogindDropIn, host.UnitDropIn(w.RuntimeUnit),
		ownDropInDir + "/" + host.OwnName, w.SettingsFile, w.ArgsFile, host.UnitDropIn(w.KubeletUnit),
	}
	for _, twin := range w.Twins {
		files = append(files, host.UnitDropIn(twin))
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
