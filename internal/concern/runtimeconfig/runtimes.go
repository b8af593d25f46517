package runtimeconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// addRuntimes gives each runtime of nodeboot's a whole entry, since containerd's inherit nothing. It leaves out one that could not run.
func (d *decision) addRuntimes(r *rootfs.Reader, baseline criconfig.Config) {
	for _, s := range d.Settings.Under(keyRuntimes) {
		name, added := strings.TrimPrefix(s.Key, keyRuntimes), s.Value.(runtime)
		if d.ours[criconfig.RuntimeType(name)] = (criconfig.Value{Data: added.Type, Place: s.Origin}); added.Binary != "" {
			d.ours[criconfig.Binary(name)] = criconfig.Value{Data: added.Binary, Place: s.Origin}
		}
	}
	planned, model := baseline.With(d.ours), criconfig.Runc
	theirs := baseline.Names(criconfig.Runtimes)
	if len(theirs) > 0 && !slices.Contains(theirs, model) {
		model = baseline.Default()
	}
	for _, name := range d.ours.Names(criconfig.Runtimes) {
		own, isNew := d.ours[criconfig.RuntimeType(name)]
		if !isNew && planned.Text(criconfig.RuntimeType(name)) != "" {
			d.refuseMissing(r, name, planned)
			continue // the host's own entry, with a key changed
		}
		place := cmp.Or(own.Place, config.Default)
		shim := cmp.Or(planned.Text(criconfig.RuntimeType(name)), criconfig.RuncShim)
		d.ours[criconfig.RuntimeType(name)] = criconfig.Value{Data: shim, Place: place}
		inherit := func(key func(string) criconfig.Key) {
			for _, from := range []string{name, model} {
				if value, ok := planned[key(from)]; ok && value.Data != "" {
					d.ours[key(name)] = criconfig.Value{Data: value.Data, Place: place}
					return
				}
			}
		}
		if inherit(criconfig.BaseSpec); shim == criconfig.RuncShim {
			inherit(criconfig.SystemdCgroup)
		}
		d.refuseMissing(r, name, planned)
	}
	// Before containerd 1.7, naming any runtime drops the built-in one.
	if _, named := d.ours[criconfig.RuntimeType(criconfig.Runc)]; !named && len(theirs) == 0 && len(d.ours.Names(criconfig.Runtimes)) > 0 {
		d.ours[criconfig.RuntimeType(criconfig.Runc)] = criconfig.Value{Data: criconfig.RuncShim, Place: config.Default}
	}
	known := baseline.With(d.ours).Names(criconfig.Runtimes)
	if name := d.ours.Text(criconfig.DefaultRuntime); name != "" && !slices.Contains(known, name) && (name != criconfig.Runc || len(known) > 0) {
		d.want.Problems.Add(diag.Newf(diag.Failure, "unknown-runtime", d.ours[criconfig.DefaultRuntime].Place, "the default runtime cannot be %s, since containerd has no such runtime here", name).
			Fixf("Name a runtime that is installed, and that the host or containerd.runtimes defines."))
		delete(d.ours, criconfig.DefaultRuntime)
	}
}

// refuseMissing drops a runtime that names a program which is not there. containerd would take it, and fail each of its pods.
func (d *decision) refuseMissing(r *rootfs.Reader, name string, planned criconfig.Config) {
	needs := map[criconfig.Key]string{criconfig.Binary(name): d.ours.Text(criconfig.Binary(name))}
	if shim := d.ours.Text(criconfig.RuntimeType(name)); shim != "" && shim != criconfig.RuncShim {
		parts := strings.Split(shim, ".")
		needs[criconfig.RuntimeType(name)] = cmp.Or(planned.Text(criconfig.Runtimes.At(name, "runtime_path")), "containerd-shim-"+strings.Join(parts[max(len(parts)-2, 0):], "-"))
	}
	for _, key := range slices.Sorted(maps.Keys(needs)) {
		if program := needs[key]; program != "" && host.FindProgram(r, program) == "" {
			d.want.Problems.Add(diag.Newf(diag.Failure, "missing-binary", d.ours[key].Place, "the runtime %s needs %s, which is not installed", name, program).
				Fixf("Install it first: nodeboot installs no software."))
			d.ours.Drop(criconfig.Runtimes.At(name))
			return
		}
	}
}
