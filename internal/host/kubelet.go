package host

import (
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Kubelet is the baseline of a kubelet: the flags and files that the host gives it.
type Kubelet struct {
	kubelet.Setup
	ConfigDir string // the host's own --config-dir
	// Earlier is how many of the drop-ins load before nodeboot's own would.
	Earlier int
	// Awaits names a file that the kubelet cannot start without, and that joining a cluster will bring.
	Awaits string
	// NoMain means that the file which --config names is not there yet.
	NoMain bool
}

// ReadKubelet reads the files that a kubelet with these arguments would load. An error is a diag.Problem.
func ReadKubelet(root rootfs.Root, version kubelet.Version, args []kubelet.Arg) (Kubelet, error) {
	k := Kubelet{Setup: kubelet.Setup{Version: version, Args: args}, ConfigDir: pathFlag(args, "config-dir")}
	kubeconfig, bootstrap := pathFlag(args, "kubeconfig"), pathFlag(args, "bootstrap-kubeconfig")
	if kubeconfig != "" && !root.Exists(kubeconfig) && (bootstrap == "" || !root.Exists(bootstrap)) {
		k.Awaits = kubeconfig
	}
	if main := pathFlag(args, "config"); main != "" {
		k.Main = &kubelet.File{Path: main}
		if k.NoMain = !root.Exists(main); k.NoMain {
			k.Awaits = main
		} else if err := readKubeletFile(root, k.Main); err != nil {
			return k, err
		}
	}
	if k.ConfigDir == "" {
		return k, nil
	}
	files, err := KubeletDropIns(root, k.ConfigDir)
	if err != nil {
		return k, unreadable(k.ConfigDir, err)
	}
	for _, file := range files {
		dropIn := kubelet.File{Path: file}
		if err := readKubeletFile(root, &dropIn); err != nil {
			return k, err
		}
		k.DropIns = append(k.DropIns, dropIn)
		if top, _, _ := strings.Cut(strings.TrimPrefix(file, k.ConfigDir+"/"), "/"); top < OwnName {
			k.Earlier++
		}
	}
	return k, nil
}

// KubeletDropIns lists what a kubelet would load from dir, in its order, apart from nodeboot's own file.
func KubeletDropIns(root rootfs.Root, dir string) ([]string, error) {
	entries, err := root.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, e := range entries {
		file := path.Join(dir, e.Name())
		if e.IsDir() {
			inner, err := KubeletDropIns(root, file)
			if err != nil {
				return nil, err
			}
			files = append(files, inner...)
		} else if path.Ext(file) == ".conf" && e.Name() != OwnName {
			files = append(files, file)
		}
	}
	return files, nil
}

func readKubeletFile(root rootfs.Root, file *kubelet.File) error {
	data, err := root.ReadFile(file.Path)
	if err == nil {
		*file, err = kubelet.ParseFile(file.Path, data)
	}
	if err != nil {
		return unreadable(file.Path, err)
	}
	return nil
}

// Unreadable is the id of the problem with a file of the host's that cannot be read or parsed.
const Unreadable = "host-unreadable"

func unreadable(file string, err error) diag.Problem {
	return diag.Newf(diag.Failure, Unreadable, diag.In(file), "cannot read the kubelet's configuration: %v", err).
		Fixf("Mend this file; the kubelet cannot start with it either.")
}

// pathFlag returns the last value of a flag that names a file. Units start in "/".
func pathFlag(args []kubelet.Arg, name string) string {
	for _, arg := range slices.Backward(args) {
		if arg.Name == name {
			if arg.Value == "" {
				return ""
			}
			return path.Join("/", arg.Value)
		}
	}
	return ""
}
