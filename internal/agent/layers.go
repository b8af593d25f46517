package agent

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Where configuration lives.
const (
	ConfDir   = "/etc/nodeboot/conf.d"
	LocalFile = "/etc/nodeboot/local.yaml"
)

// file is one configuration file's documents, or why it has none.
type file struct {
	docs     []userdata.Document
	problems diag.Report
}

// stack is the layers before they are decoded.
type stack struct {
	files    map[string]file // by path
	userData []userdata.Document
}

func hasConfigSuffix(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) && !strings.HasPrefix(name, ".")
}

func (a Agent) readStack() (stack, error) {
	entries, err := a.Root.ReadDir(ConfDir)
	if err != nil {
		return stack{}, err
	}
	paths := []string{LocalFile}
	for _, e := range entries {
		if hasConfigSuffix(e.Name()) && !e.IsDir() {
			paths = append(paths, path.Join(ConfDir, e.Name()))
		}
	}
	s := stack{files: map[string]file{}}
	for _, name := range paths {
		var f file
		switch data, err := a.Root.ReadFile(name); {
		case rootfs.IsMissing(err), err == nil && isBlank(data):
			continue
		case err != nil:
			f.problems.Add(problemOf(err))
		default:
			f.docs, f.problems = documentsIn(userdata.Input{Name: name, Data: data})
		}
		s.files[name] = f
	}
	return s, nil
}

// loaded is the configuration, merged but not yet held against a kubelet.
type loaded struct {
	settings config.Settings
	applied  map[string][]userdata.Document // what the settings were made from, by file
	problems diag.Report
}

// load decodes and merges a stack. Runs that no one watches pass lastGood: a file that has errors,
// or that apply had to undo, then gives way to its copy there, or to nothing.
func (d *decoder) load(ctx context.Context, s stack, lastGood *state.State) loaded {
	l := loaded{applied: map[string][]userdata.Document{}}
	var layers []config.Document
	add := func(name string) (added []config.Document) {
		f := s.files[name]
		added, problems := d.decode(ctx, f.docs)
		problems = slices.Concat(f.problems, problems)
		if lastGood != nil && lastGood.WasUndone(name, f.docs) {
			problems.Add(diag.Newf(diag.Failure, "undone", diag.In(name), "apply had to undo a change with this file in it, so what was there before is in use").
				Fixf("Mend it, then run \"nodeboot apply\"."))
		}
		l.problems.Add(problems...)
		if lastGood != nil && problems.Failed() {
			f.docs = lastGood.Applied[name]
			added, _ = d.decode(ctx, f.docs)
		}
		if len(f.docs) > 0 {
			l.applied[name] = f.docs
		}
		return added
	}
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		if name != LocalFile {
			layers = append(layers, add(name)...)
		}
	}
	fromUserData, problems := d.decode(ctx, s.userData)
	l.problems.Add(problems...)
	layers = append(layers, fromUserData...)

	beneath := config.Merge(layers)
	l.settings = beneath
	if local := add(LocalFile); len(local) > 0 {
		l.settings = config.Merge(append(layers, local...))
		l.problems.Add(shadowNotes(beneath, l.settings)...)
	}
	return l
}

// shadowNotes points out what local.yaml hides. It is easily forgotten, and outranks user-data.
func shadowNotes(beneath, merged config.Settings) (notes diag.Report) {
	for _, lower := range beneath.Under("") {
		value, upper, _ := config.Get[config.Value](merged, lower.Key)
		if value == nil || value.String() != lower.Value.String() {
			notes.Add(diag.Newf(diag.Note, "local-shadows", upper.Origin, "%s shadows %s from %s", upper.Name(), lower.Value, lower.Origin))
		}
	}
	return notes
}
