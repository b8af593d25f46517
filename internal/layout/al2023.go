package layout

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

const (
	nodeadmUnit = "nodeadm-run.service"
	nodeadmDir  = "/etc/eks/nodeadm.d"
	// What nodeadm generates.
	nodeadmEnv    = "/etc/eks/kubelet/environment"
	nodeadmDropIn = "40-nodeadm.conf"
	nodeadmSpec   = "/etc/containerd/base-runtime-spec.json"

	// nodeadmDropInSince is when nodeadm began to keep a NodeConfig's fields apart from its own.
	nodeadmDropInSince kubelet.Version = 29
	// nodeadmPeriodsSince is when nodeadm began to turn graceful shutdown on by itself.
	nodeadmPeriodsSince kubelet.Version = 34
)

// al2023 is the EKS image on Amazon Linux 2023. At each boot nodeadm generates the kubelet's and containerd's files
// from user-data, and after cloud-init once more, with the files of nodeadmDir on top.
func al2023() family {
	return family{
		name: "eks-al2023",
		recognise: func(root rootfs.Root) bool {
			return host.UnitPath(root, nodeadmUnit) != "" || host.UnitPath(root, "nodeadm-config.service") != ""
		},
		open: openAL2023,
	}
}

func openAL2023(root rootfs.Root) (Host, error) {
	h, err := openUnit(root)
	if err != nil {
		return h, err
	}
	_, run, err := readUnit(root, nodeadmUnit, host.UnitPath(root, nodeadmUnit))
	readsDir := len(run.Words) == 0 || strings.Contains(run.ExecStart.Value, nodeadmDir)
	wireUnit := h.wire
	h.wire = func(version kubelet.Version) Wiring {
		w := wireUnit(version)
		w.Generator = readGenerator(root)
		if w.Generator.Written.IsZero() {
			w.Kubelet.Awaits, w.Kubelet.Main = nodeadmEnv, nodeadmDefaults(version)
		}
		if !readsDir || version != 0 && version < nodeadmDropInSince {
			return w // the kubelet's unit is an ordinary one
		}
		return viaNodeConfig(root, w)
	}
	return h, err
}

// nodeadmDefaults is as much of the config.json to come as decides a plan.
func nodeadmDefaults(version kubelet.Version) *kubelet.File {
	if version < nodeadmPeriodsSince {
		return &kubelet.File{}
	}
	periods := kubelet.Periods{Total: 150 * time.Second, Critical: 30 * time.Second}
	return &kubelet.File{Entries: periods.Entries(version, diag.In("built into nodeadm"))}
}

// rlimitsOf is the part of a base runtime spec that pins limits.
type rlimitsOf struct {
	Process struct{ Rlimits []specs.POSIXRlimit }
}

func readGenerator(root rootfs.Root) *Generator {
	g := &Generator{Name: "nodeadm", Unit: nodeadmUnit, Spec: nodeadmSpec}
	if info, err := root.Stat(nodeadmEnv); err == nil && info.Size() > 0 {
		g.Written = info.ModTime()
	}
	var spec rlimitsOf
	if json.Unmarshal([]byte(root.Value(nodeadmSpec)), &spec) != nil { // it is yet to be written
		spec.Process.Rlimits = []specs.POSIXRlimit{{Type: rlimit.NoFile.OCIType(), Soft: 65536, Hard: 1048576}}
	}
	g.Pins = spec.Process.Rlimits
	return g
}

// viaNodeConfig puts nodeboot's file where nodeadm merges it: after the other NodeConfigs that sort before it,
// all of which end up in nodeadm's one drop-in.
func viaNodeConfig(root rootfs.Root, w Wiring) Wiring {
	w.Carrier, w.SettingsFile, w.MergedFile, w.Pointer = NodeConfig, path.Join(nodeadmDir, ownYAML), "", nil
	k := &w.Kubelet
	at, found := slices.BinarySearchFunc(k.DropIns, path.Join(k.ConfigDir, nodeadmDropIn), func(file kubelet.File, name string) int {
		return strings.Compare(file.Path, name)
	})
	if !found {
		k.DropIns = slices.Insert(k.DropIns, at, kubelet.File{})
	}
	w.Generator.DropIn, k.Earlier = at, at+1

	files, err := filesIn(root, nodeadmDir, ".yaml", ".yml", ".json")
	if err != nil {
		w.Obstacle = cmp.Or(w.Obstacle, unreadable(nodeadmDir, err))
	}
	for i, file := range files {
		config, err := readNodeConfig(root, file)
		if err != nil {
			w.Obstacle = cmp.Or(w.Obstacle, unreadable(file, err))
		}
		k.DropIns = slices.Insert(k.DropIns, at+1+i, kubelet.File{Path: file, Entries: config.fields})
		for _, arg := range config.args { // name the line that gave it, and not nodeadm's copy
			if j := slices.IndexFunc(k.Args, func(a kubelet.Arg) bool { return a.Place.Source == nodeadmEnv && a.String() == arg.String() }); j >= 0 {
				k.Args = slices.Delete(k.Args, j, j+1)
			}
		}
		k.Args = append(k.Args, config.args...)
		late := file > w.SettingsFile
		if late {
			w.LaterArgs = append(w.LaterArgs, config.args...)
		} else {
			k.Earlier++
		}
		if len(config.pins) > 0 {
			w.Generator.Repinned = Repinned{Pins: config.pins, Place: diag.In(file), Outranks: late}
		}
	}
	return w
}

type nodeConfig struct {
	fields []kubelet.Entry
	args   []kubelet.Arg
	pins   []specs.POSIXRlimit
}

func readNodeConfig(root rootfs.Root, file string) (nodeConfig, error) {
	var doc struct {
		Spec struct {
			Kubelet    struct{ Config, Flags yaml.Node }
			Containerd struct {
				BaseRuntimeSpec rlimitsOf `yaml:"baseRuntimeSpec"`
			}
		}
	}
	data, err := root.ReadFile(file)
	if err != nil {
		return nodeConfig{}, err
	}
	tree, err := yamltree.Parse(data, 0)
	if err == nil {
		err = tree.Decode(&doc)
	}
	if err != nil {
		return nodeConfig{}, err
	}
	var words []kubelet.Text
	for _, item := range scalars(file, &doc.Spec.Kubelet.Flags) {
		for word := range strings.FieldsSeq(item.Text) {
			words = append(words, kubelet.Text{Text: word, Place: item.Place})
		}
	}
	fields := kubelet.Decode(yamltree.Top(&doc.Spec.Kubelet.Config, file, &diag.Report{})) // its faults are not nodeboot's to refuse
	return nodeConfig{fields, kubelet.ParseCommandLine(words), doc.Spec.Containerd.BaseRuntimeSpec.Process.Rlimits}, nil
}
