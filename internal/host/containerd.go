package host

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Runtime is the baseline of containerd.
type Runtime struct {
	Unit   Unit
	Socket string
	Spec   string                  // the base runtime spec of the default runtime, or ""
	Pins   map[rlimit.Resource]Pin // that Spec has now, nodeboot's included; none if it cannot be read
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

func readRuntime(root rootfs.Root, where Where) (Runtime, error) {
	unit, err := ReadUnit(root, where.RuntimeUnit)
	if err != nil {
		return Runtime{}, err
	}
	command, err := ReadCommand(root, unit)
	if err != nil {
		return Runtime{}, err
	}
	config, socketFlag := where.RuntimeConfig, ""
	if path.Base(command.program()) == "containerd" {
		config, socketFlag = cmp.Or(command.flag("--config", "-c"), config), command.flag("--address", "-a")
	}
	files, err := readContainerdFiles(root, config)
	if err != nil {
		return Runtime{}, err
	}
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
			if len(specs) > 0 && files[0].Version < 3 && !containerd.IsVersion2(root, command.program()) {
				name, specs = "runc", map[string]string{}
			}
			name = cmp.Or(cri.Containerd.DefaultRuntime, name)
			for runtime, table := range cri.Containerd.Runtimes {
				specs[runtime] = cmp.Or(table.Spec, specs[runtime])
			}
		}
	}
	r := Runtime{Unit: unit, Socket: cmp.Or(socketFlag, socket)}
	if specs[name] != "" {
		r.Spec, err = root.Follow(specs[name]) // replace the file, not a link to it
	}
	return r, err
}

// readContainerdFiles follows imports breadth first, as containerd does.
func readContainerdFiles(root rootfs.Root, first string) ([]containerdFile, error) {
	var files []containerdFile
	for queue, i := []string{first}, 0; i < len(queue); i++ {
		text, err := readOptional(root, queue[i])
		if err != nil {
			return nil, err
		}
		var file containerdFile
		if err := toml.Unmarshal([]byte(text), &file); err != nil {
			return nil, fmt.Errorf("%s: %w", queue[i], err)
		}
		files = append(files, file)
		for _, pattern := range file.Imports {
			if !path.IsAbs(pattern) {
				pattern = path.Join(path.Dir(queue[i]), pattern)
			}
			imported, err := root.Glob(pattern)
			if err != nil {
				return nil, err
			}
			queue = append(queue, slices.DeleteFunc(imported, func(p string) bool { return slices.Contains(queue, p) })...)
		}
	}
	return files, nil
}

func (c Command) program() string {
	if len(c.Words) == 0 {
		return ""
	}
	return c.Words[0].Text
}

// flag returns the last value of a flag with one of these names.
func (c Command) flag(names ...string) (value string) {
	for i, w := range c.Words {
		name, attached, ok := strings.Cut(w.Text, "=")
		if slices.Contains(names, name) && ok {
			value = attached
		} else if slices.Contains(names, name) && i+1 < len(c.Words) {
			value = c.Words[i+1].Text
		}
	}
	return value
}
