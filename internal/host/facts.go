// Package host reads facts about a node, from its files and from what is running. It writes only its own cache.
//
// The baseline is the host without nodeboot's files, and without the logind file that the kubelet writes.
package host

import (
	"io/fs"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// Where says where a kind of host keeps its kubelet and its container runtime.
type Where struct {
	KubeletUnit   string
	RuntimeUnit   string
	RuntimeConfig string
	Socket        string
}

// Facts is all that planning and checking need to know of a host.
type Facts struct {
	Runtime Runtime
	// RuntimeErr is why the runtime's files could not be read. It need not cost the other settings.
	RuntimeErr error
	Logind     Logind
	Sysctls    Sysctls
	Files      map[string]File // the present content of each file that nodeboot may write, if it exists
	Live       *Live           // nil for an image's tree
}

// File is a file as it is now.
type File struct {
	Content  []byte // nil for a symlink or a directory
	Mode     fs.FileMode
	Modified time.Time
}

// Probe reads the baseline, and the present state of the named files and sysctls.
func Probe(root rootfs.Root, where Where, files []string, sysctls []sysctl.Name) (f Facts, err error) {
	f.Runtime, f.RuntimeErr = readRuntime(root, where)
	if f.Logind, err = readLogind(root); err != nil {
		return f, err
	}
	if f.Sysctls, err = readSysctls(root, sysctls); err != nil {
		return f, err
	}
	if f.Runtime.Spec != "" {
		files = slices.Concat(files, []string{f.Runtime.Spec})
	}
	found := map[string]File{}
	for _, path := range files {
		file, err := ReadFile(root, path)
		if err == nil {
			found[path] = file
		} else if !rootfs.IsMissing(err) {
			return f, err
		}
	}
	f.Runtime.Pins, _ = ParsePins(found[f.Runtime.Spec].Content)
	f.Files = found // only when whole: a file that was not read would pass for a missing one
	return f, nil
}

// ReadFile reads the directory entry at path, and follows no symlink there.
func ReadFile(root rootfs.Root, path string) (File, error) {
	info, err := root.Lstat(path)
	if err != nil {
		return File{}, err
	}
	file := File{Mode: info.Mode(), Modified: info.ModTime()}
	if info.Mode().IsRegular() {
		file.Content, err = root.ReadFile(path)
	}
	return file, err
}
