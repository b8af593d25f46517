package agent

import (
	"context"
	"errors"
	"time"

	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/source"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// reach is how far a decoder may go for an include.
type reach int

const (
	offline   reach = iota // the cache, and files; what is not there is an error
	online                 // the network too
	unrelated              // files only, on a machine that need not be the node; what is not there is left unchecked
)

// decoder turns documents and their includes into layers.
type decoder struct {
	root    rootfs.Root
	format  config.Format
	reach   reach
	fetched map[string]*state.Include // by hash, and not yet cached
	giveUp  time.Time                 // on all downloads; set by the first
}

func newDecoder(root rootfs.Root, concerns []concern.Concern, reach reach) decoder {
	return decoder{root: root, format: Format(concerns), reach: reach, fetched: map[string]*state.Include{}}
}

// downloadTime is for all of a run's includes together, so that an outage leaves boot the time to apply the rest.
const downloadTime = 45 * time.Second

// decode returns the documents in layer order: each just above what it includes.
func (d *decoder) decode(ctx context.Context, docs []userdata.Document) (layers []config.Document, problems diag.Report) {
	for _, doc := range docs {
		layer, found := d.format.Decode(doc)
		problems.Add(found...)
		for _, include := range layer.Includes {
			included, found := d.include(ctx, include)
			problems.Add(found...)
			for _, doc := range included {
				inner, found := d.format.Decode(doc)
				problems.Add(found...)
				for _, nested := range inner.Includes {
					problems.Add(diag.Newf(diag.Invalid, "nested-include", nested.Place, "include: an included document cannot include another").
						Fixf("List both in the document at %s.", include.Place))
				}
				layers = append(layers, inner)
			}
		}
		layers = append(layers, layer)
	}
	return layers, problems
}

func (d *decoder) include(ctx context.Context, include config.Include) ([]userdata.Document, diag.Report) {
	name := source.Redact(include.URL)
	if known, ok := d.fetched[include.SHA256]; ok {
		return known.Documents, nil
	}
	if d.reach != unrelated {
		switch cached, err := state.Load[state.Include](d.root, state.IncludePath(include.SHA256)); {
		case cached != nil:
			return cached.Documents, nil
		case err != nil && !diag.Is(err, state.Damaged): // a damaged one is fetched again
			return nil, diag.Report{problemOf(err)}
		}
	}
	data, err := []byte(nil), errors.New("it is not cached, and this command uses no network")
	if include.IsFile() || d.reach == online {
		if d.giveUp.IsZero() {
			d.giveUp = time.Now().Add(downloadTime)
		}
		ctx, cancel := context.WithDeadline(ctx, d.giveUp)
		defer cancel()
		data, err = source.FetchInclude(ctx, d.root, include.URL, include.SHA256)
	}
	switch {
	case errors.Is(err, source.ErrHashMismatch):
		return nil, diag.Report{diag.Newf(diag.Invalid, "include-hash", include.Place, "include %s: %v", name, err).
			Fixf("If the file was changed on purpose, pin its new hash.")}
	case err != nil && d.reach == unrelated:
		return nil, diag.Report{diag.Newf(diag.Note, "include-unchecked", include.Place, "include %s could not be checked offline", name).
			Fixf("To check it, name a copy of it before this file.")}
	case err != nil:
		return nil, diag.Report{diag.Newf(diag.Failure, "include-unavailable", include.Place, "include %s: %v", name, err).
			Fixf("See that this node can read it, then run \"nodeboot apply\".")}
	}
	docs, problems := documentsIn(userdata.Input{Name: name, Data: data})
	if !problems.Failed() {
		d.fetched[include.SHA256] = &state.Include{Documents: docs}
	}
	return docs, problems
}

// cache stores what was fetched. Entries are named by their hash, so they need no transaction.
func (d *decoder) cache() diag.Report {
	for hash, include := range d.fetched {
		if err := state.Save(d.root, state.IncludePath(hash), include); err != nil {
			return diag.Report{problemOf(err)}
		}
	}
	return nil
}
