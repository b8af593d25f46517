package layout

import (
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// use is how sure it is that a unit is the one that runs the node.
type use int

const (
	unused use = iota
	enabled
	started
)

// useOf goes by links alone, so it works on a tree, and in prestart, which must not wait for systemd.
func useOf(r *rootfs.Reader, unit string) use {
	if r.Lstat("/run/systemd/units/invocation:"+unit) != nil {
		return started
	}
	if r.Lstat(host.WantsDir+unit) != nil {
		return enabled
	}
	return unused
}
