package host

import (
	"cmp"
	"path"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Runtime is the baseline of containerd.
type Runtime struct {
	Unit   Unit
	Socket string
	Spec   string // the base runtime spec of the default runtime, or ""
}

// containerdFile is the little that nodeboot needs of a config.toml, in any of its versions.
type containerdFile struct {
	Version int      `toml:"version"`
	Imports []string `toml:"imports"`
	GRPC    struct {
		Address string `toml:"address"`
	} `toml:"grpc"`
	Plugins struct {
		Version1 *criTable `toml:"cri"`
		Version2 *criTable `toml:"io.containerd.grpc.v1.cri"`
		Version3 *criTable `toml:"io.containerd.cri.v1.runtime"`
		Server   struct {
			Address string `toml:"address"`
		} `toml:"io.containerd.server.v1.grpc"`
	} `toml:"plugins"`
}

type criTable struct {
	Containerd struct {
		DefaultRuntime string `toml:"default_runtime_name"`
		Runtimes       map[string]struct {
			Spec string `toml:"base_runtime_spec"`
		} `toml:"runtimes"`
	} `toml:"containerd"`
}

// Socket returns the runtime's socket as far as its files tell. It may well be running, even if they are broken now.
func Socket(root rootfs.Root, where Where) string { return ReadRuntime(root.Reader(), where).Socket }

// ReadRuntime reads the runtime's unit and its configuration.
func ReadRuntime(r *rootfs.Reader, where Where) Runtime {
	unit := ReadUnit(r, where.RuntimeUnit)
	command := ReadCommand(r, unit)
	config, socketFlag := where.RuntimeConfig, ""
	if path.Base(command.program()) == "containerd" {
		config, socketFlag = cmp.Or(command.flag("--config", "-c"), config), command.flag("--address", "-a")
	}
	files := readContainerdFiles(r, config)
	socket, name, specs := where.Socket, "runc", map[string]string{}
	for _, file := range files {
		socket = cmp.Or(file.Plugins.Server.Address, file.GRPC.Address, socket)
		tables := []*criTable{file.Plugins.Version2, file.Plugins.Version3}
		if files[0].Version < 2 {
			tables = []*criTable{file.Plugins.Version1}
		}
		for _, cri := range tables {
			if cri == nil {
				continue
			}
			// containerd 2 merges an imported table key by key. Before it, the table replaced the earlier one whole.
			if len(specs) > 0 && files[0].Version < 3 && !containerd.IsVersion2(r.Root, command.program()) {
				name, specs = "runc", map[string]string{}
			}
			name = cmp.Or(cri.Containerd.DefaultRuntime, name)
			for runtime, table := range cri.Containerd.Runtimes {
				specs[runtime] = cmp.Or(table.Spec, specs[runtime])
			}
		}
	}
	runtime := Runtime{Unit: unit, Socket: cmp.Or(socketFlag, socket)}
	if specs[name] != "" {
		runtime.Spec = r.Follow(specs[name]) // replace the file, not a link to it
	}
	return runtime
}

// readContainerdFiles follows imports breadth first, as containerd does.
func readContainerdFiles(r *rootfs.Reader, first string) (files []containerdFile) {
	for queue, i := []string{first}, 0; i < len(queue); i++ {
		var file containerdFile
		if err := toml.Unmarshal([]byte(r.Text(queue[i])), &file); err != nil {
			r.Fail(diag.Newf(diag.Failure, diag.Unreadable, diag.In(queue[i]), "cannot read the runtime's configuration: %v", err).
				Fixf("Mend this file; the runtime would not start again with it."))
		}
		files = append(files, file)
		for _, pattern := range file.Imports {
			if !path.IsAbs(pattern) {
				pattern = path.Join(path.Dir(queue[i]), pattern)
			}
			queue = append(queue, slices.DeleteFunc(r.Glob(pattern), func(p string) bool { return slices.Contains(queue, p) })...)
		}
	}
	return files
}

func (c Command) program() string {
	if words := c.Launched(); len(words) > 0 {
		return words[0].Text
	}
	return ""
}

// flag returns the last value of a flag with one of these names.
func (c Command) flag(names ...string) string {
	values := append([]string{""}, c.Flags(names...)...)
	return values[len(values)-1]
}
