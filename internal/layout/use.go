package layout

import "github.com/nodeboot/nodeboot/internal/rootfs"

// use is how sure it is that a unit is the one that runs the node.
type use int

const (
	unused use = iota
	enabled
	started
)

// useOf goes by links alone, so it works on a tree, and in prestart, which must not wait for systemd.
func useOf(root rootfs.Root, unit string) use {
	if _, err := root.Lstat("/run/systemd/units/invocation:" + unit); err == nil {
		return started
	}
	if _, err := root.Lstat("/etc/systemd/system/multi-user.target.wants/" + unit); err == nil {
		return enabled
	}
	return unused
}
