package layout

import (
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// use is how sure it is that a unit is the one that runs the node.
type use int

const (
	absent use = iota
	unused
	// usual is a kubelet.service in any state. A distribution that brings its own kubelet beats it only while in use.
	usual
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

// mostUsed returns the greatest use of those units that are installed.
func mostUsed(r *rootfs.Reader, units ...string) use {
	most := absent
	for _, unit := range units {
		if host.UnitPath(r, unit) != "" {
			most = max(most, useOf(r, unit))
		}
	}
	return most
}

func usualIf(recognised bool) use {
	if recognised {
		return usual
	}
	return absent
}
