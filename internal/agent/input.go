package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/source"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Input is a file that the user named: a document, or whole user-data.
type Input struct {
	Name string
	Data []byte
}

// Stdin is the name of the Input that was read from standard input.
const Stdin = "standard input"

// documents returns nodeboot's documents in the input, and an error if it has none.
func (in Input) documents() ([]userdata.Document, diag.Report) {
	docs, problems := userdata.Unwrap(in.Name, in.Data)
	if len(docs) > 0 || problems.Failed() {
		return docs, problems
	}
	problem := diag.Newf(diag.Invalid, "no-document", diag.In(in.Name), "there is no nodeboot document in this")
	if userdata.IsForeign(in.Data) {
		problem = problem.Fixf("A document is nodeboot's if it has \"apiVersion: %s\", or is a MIME part of type %s.", config.APIVersion, userdata.MediaType)
	} else {
		problem = problem.Fixf("Start it with the lines \"apiVersion: %s\" and \"kind: %s\".", config.APIVersion, config.Kind)
	}
	return nil, append(problems, problem)
}

// isBlank reports whether a file has nothing but comments, as when it has been switched off by hand.
func isBlank(data []byte) bool {
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line != "---" && line[0] != '#' {
			return false
		}
	}
	return true
}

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
	reach   reach
	fetched map[string]*state.Include // by hash, and not yet cached
	giveUp  time.Time                 // on all downloads; set by the first
}

// downloadTime is for all of a run's includes together, so that an outage leaves boot the time to apply the rest.
const downloadTime = 45 * time.Second

// decode returns the documents in layer order: each just above what it includes.
func (d *decoder) decode(ctx context.Context, docs []userdata.Document) (layers []config.Document, problems diag.Report) {
	for _, doc := range docs {
		layer, found := config.Decode(doc)
		problems.Add(found...)
		for _, include := range layer.Includes {
			included, found := d.include(ctx, include)
			problems.Add(found...)
			for _, doc := range included {
				inner, found := config.Decode(doc)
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
		var cached state.Include
		if found, _ := state.Load(d.root, state.IncludePath(include.SHA256), &cached); found { // a damaged one is fetched again
			return cached.Documents, nil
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
	docs, problems := Input{name, data}.documents()
	if !problems.Failed() {
		d.fetched[include.SHA256] = &state.Include{Documents: docs}
	}
	return docs, problems
}

// cache stores what was fetched. Entries are named by their hash, so they need no transaction.
func (d *decoder) cache() diag.Report {
	for hash, include := range d.fetched {
		if err := state.Save(d.root, state.IncludePath(hash), include); err != nil {
			return diag.Report{diag.Newf(diag.Failure, "write-failed", diag.In(state.IncludesDir), "cannot cache an include: %v", err).
				Fixf("Make room on that file system, or make it writable.")}
		}
	}
	return nil
}
