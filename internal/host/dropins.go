package host

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// OwnName is the name of each of nodeboot's drop-ins. Drop-ins load in name order, and vendors use
// letters too, so a number in front would lose.
const OwnName = "zz-nodeboot.conf"

// searchPath returns the directories in which systemd looks for sub, strongest first.
func searchPath(sub string) []string {
	var dirs []string
	for _, base := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"} {
		dirs = append(dirs, path.Join(base, sub))
	}
	return dirs
}

// dropIns returns the *.conf files of dirs in systemd's order: by name alone,
// with the first directory winning where a name repeats.
func dropIns(root rootfs.Root, dirs []string) ([]string, error) {
	byName := map[string]string{}
	for _, dir := range slices.Backward(dirs) {
		entries, err := root.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if name := e.Name(); strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") && !e.IsDir() {
				byName[name] = path.Join(dir, name)
			}
		}
	}
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		paths = append(paths, byName[name])
	}
	return paths, nil
}

// outranksOurs reports whether a drop-in loads after nodeboot's own.
func outranksOurs(file string) bool { return path.Base(file) > OwnName }

// readOptional takes a missing file for an empty one. That covers a link to /dev/null in a tree with no /dev.
func readOptional(root rootfs.Root, file string) (string, error) {
	data, err := root.ReadFile(file)
	if rootfs.IsMissing(err) {
		return "", nil
	}
	return strings.TrimPrefix(string(data), "\ufeff"), err
}
