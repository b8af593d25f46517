package kubelet

import (
	"path"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// author is who gave the kubelet one of the host's settings.
type author int

const (
	platform author = iota // a package, a distribution or the join
	administrator
	clusterOrHand // kubeadm's file has it, either from the cluster's ConfigMap or from an edit that left no trace
)

// authors tells who wrote what.
type authors struct {
	wiring   layout.Wiring
	packages host.Packages
	join     layout.Join
	// mainWasEdited means that the --config file has changed since kubeadm last wrote the node's files.
	mainWasEdited bool
}

func readAuthors(r *rootfs.Reader, w layout.Wiring) authors {
	join := w.Join(r)
	a := authors{wiring: w, packages: host.ReadPackages(r), join: join}
	if main := w.Kubelet.Main; main != nil && main.Path != "" {
		config := r.Stat(main.Path)
		flags := r.Stat(path.Join(path.Dir(main.Path), join.Mark))
		a.mainWasEdited = config != nil && flags != nil && config.ModTime().Sub(flags.ModTime()) > time.Minute
	}
	return a
}

func (a authors) of(e kubelet.Entry) author {
	switch {
	case e.Arg.Preset, !a.mayEdit(e.Place.Source):
		return platform
	case a.wiring.Chosen(e):
		return administrator
	}
	// It is in a file that a program writes with every field in it.
	main := a.wiring.Kubelet.Main
	switch {
	case main == nil || main.Path != e.Place.Source, a.join.WritesUnasked(e):
		return platform
	case a.mainWasEdited, a.join.IsOutOfOrder(e, main.Entries):
		return administrator
	}
	return clusterOrHand
}

// mayEdit reports whether a file is neither the join's nor as a package shipped it.
func (a authors) mayEdit(file string) bool {
	isJoins := slices.ContainsFunc(a.join.Files, func(pattern string) bool {
		matches, _ := path.Match(pattern, file) // the patterns are well formed
		return matches
	})
	return path.IsAbs(file) && !isJoins && !a.packages.Wrote(file)
}
