package host

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"sync"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Runtime is the baseline of containerd.
type Runtime struct {
	Unit    Unit
	Command Command
	criconfig.Loaded
	HasFile bool
	Socket  string
	// Major returns the installed daemon's major version, or 0. It reads the program, and does not run it.
	Major func() int
}

// Socket returns the runtime's socket as far as its files tell. It may well be running, even if they are broken now.
func Socket(root rootfs.Root, where Where) string { return ReadRuntime(root.Reader(), where).Socket }

// ReadRuntime reads the runtime's unit and its configuration.
func ReadRuntime(r *rootfs.Reader, where Where) Runtime {
	rt := Runtime{Unit: ReadUnit(r, where.RuntimeUnit)}
	rt.Command = ReadCommand(r, rt.Unit)
	config, program := where.RuntimeConfig, ""
	if rt.RunsDirectly() {
		program = rt.Command.Program()
		config, rt.Socket = cmp.Or(rt.Command.flag("--config", "-config", "-c", "--c"), config), rt.Command.flag("--address", "-address", "-a")
	}
	rt.Major = sync.OnceValue(func() int { return containerd.Major(r.Root, cmp.Or(FindProgram(r.Root.Reader(), program), program)) })
	rt.Loaded, rt.HasFile = criconfig.Load(readContainerdFiles(r, config), func() bool { return rt.Major() == 2 }), r.Exists(config)
	rt.Socket = cmp.Or(rt.Socket, rt.Text(criconfig.Socket), where.Socket)
	return rt
}

// RunsDirectly reports whether containerd is the unit's own program.
func (rt Runtime) RunsDirectly() bool { return path.Base(rt.Command.Program()) == "containerd" }

// readContainerdFiles follows imports breadth first, as containerd does.
func readContainerdFiles(r *rootfs.Reader, first string) (files []criconfig.File) {
	for queue, i := []string{first}, 0; i < len(queue); i++ {
		file, err := criconfig.Parse(r.Text(queue[i]), diag.Place{Source: queue[i], Line: 1})
		if cause, failed := errors.AsType[diag.Problem](err); failed {
			r.Fail(diag.Newf(diag.Failure, diag.Unreadable, cause.Place, "cannot read the runtime's configuration: %s", cause.Message).
				Fixf("Correct this file; the runtime would not start again with it."))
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
