// Package host reads the facts about a node that more than one concern needs: its units, its kubelet,
// its runtime, and what is running. It writes only its own cache.
//
// The baseline is the host without nodeboot's files. Each function leaves its failures with the Reader that it is given.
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

// SearchPath returns the places in which systemd looks for sub, strongest first.
func SearchPath(sub string) []string {
	var dirs []string
	for _, base := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"} {
		dirs = append(dirs, path.Join(base, sub))
	}
	return dirs
}

// DropIns returns the *.conf files of dirs in systemd's order: by name alone,
// with the first directory winning where a name repeats.
func DropIns(r *rootfs.Reader, dirs []string) []string {
	byName := map[string]string{}
	for _, dir := range slices.Backward(dirs) {
		for _, file := range r.Glob(dir + "/*.conf") {
			byName[path.Base(file)] = file
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
}

// Outranks reports whether a drop-in loads after nodeboot's own.
func Outranks(file string) bool { return path.Base(file) > OwnName }
