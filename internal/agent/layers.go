package agent

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Where configuration lives.
const (
	ConfDir   = "/etc/nodeboot/conf.d"
	LocalFile = "/etc/nodeboot/local.yaml"
)

// userData names the one layer that is no file.
const userData = "user-data"

// layer is the documents of one file, or of the user-data.
type layer struct {
	docs     []userdata.Document
	problems diag.Report
	decoded  []config.Document // nil until merge needs them
	// excused is for flawed user-data after the boot that reported it. No one on the node can mend it, so it must not block other changes.
	excused bool
}

func (l *layer) decode(ctx context.Context, d *decoder) {
	if l.decoded == nil {
		decoded, found := d.decode(ctx, l.docs)
		l.decoded, l.problems = decoded, slices.Concat(l.problems, found)
	}
}

// holds returns a test of whether a problem lies in the layer, or in what it includes.
func (l *layer) holds() func(diag.Problem) bool {
	sources := map[string]bool{}
	for _, p := range l.problems {
		sources[p.Place.Source] = true
	}
	for _, doc := range l.decoded {
		for _, s := range doc.Settings {
			sources[s.Origin.Source] = true
		}
	}
	return func(p diag.Problem) bool { return sources[p.Place.Source] }
}

func hasConfigSuffix(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) && !strings.HasPrefix(name, ".")
}

// readFiles reads conf.d and local.yaml. The last good copies stand in for a directory that cannot be listed.
func (s *survey) readFiles() {
	r, names := s.Root.Reader(), []string{LocalFile}
	r.FailIfDangling(ConfDir)
	for _, e := range r.List(ConfDir) {
		if hasConfigSuffix(e.Name()) && !e.IsDir() {
			names = append(names, path.Join(ConfDir, e.Name()))
		}
	}
	if s.faults.Add(r.Problems()...); r.Err() != nil {
		s.in.Incomplete = s.in.State.Err != nil
		for name, docs := range s.in.State.Applied {
			if name != LocalFile {
				s.layers[name] = &layer{docs: docs}
			}
		}
	}
	for _, name := range names {
		r := s.Root.Reader()
		data, found := r.Bytes(name)
		if !found {
			r.FailIfDangling(name)
		}
		if r.Err() != nil {
			s.layers[name] = &layer{problems: r.Problems()}
		} else if !isBlank(data) {
			docs, problems := documentsIn(userdata.Input{Name: name, Data: data})
			s.layers[name] = &layer{docs: docs, problems: problems}
		}
	}
}

// order names the layers, lowest first: conf.d by name, then the user-data, then local.yaml.
func (s *survey) order() []string {
	rank := map[string]int{userData: 1, LocalFile: 2}
	return slices.SortedFunc(maps.Keys(s.layers), func(a, b string) int { return cmp.Or(rank[a]-rank[b], strings.Compare(a, b)) })
}

// merge decodes the layers and merges them.
func (s *survey) merge(ctx context.Context) (_ config.Settings, problems diag.Report) {
	var (
		docs    []config.Document
		beneath config.Settings
	)
	for _, name := range s.order() {
		l := s.layers[name]
		l.decode(ctx, &s.decoder)
		if name == LocalFile {
			beneath = config.Merge(docs)
		}
		docs, problems = append(docs, l.decoded...), append(problems, l.problems...)
	}
	settings := config.Merge(docs)
	// local.yaml is easily forgotten, and outranks user-data.
	for _, lower := range beneath.Under("") {
		if value, upper, _ := config.Get[config.Value](settings, lower.Key); value == nil || value.String() != lower.Value.String() {
			problems.Add(diag.Newf(diag.Note, "local-shadows", upper.Origin, "%s shadows %s from %s", upper.Name(), lower.Value, lower.Origin))
		}
	}
	return settings, problems
}
