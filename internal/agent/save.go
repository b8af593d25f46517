package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// savedFrom starts each document in local.yaml, so that the next apply can tell whose keys it would drop.
const savedFrom = "# Saved by nodeboot apply from "

// overlay puts the user's files where a successful apply will save them, so that the plan is the same before and after.
// It returns the documents as the next run will read them, so that it finds the state unchanged.
func (s *survey) overlay(inputs []userdata.Input) state.Documents {
	given, texts := map[string]*layer{}, state.Documents{}
	target := ""
	for _, in := range inputs {
		docs, problems := documentsIn(in)
		target = max(target, s.savePath(in)) // conf.d loads by name, so a file whose name sorts too early joins the one before it
		l := cmp.Or(given[target], &layer{})
		given[target] = &layer{docs: append(l.docs, docs...), problems: append(l.problems, problems...)}
		for _, doc := range docs {
			if target == LocalFile {
				doc.Text = fmt.Sprintf("%s%q\n%s", savedFrom, filepath.Base(in.Name), doc.Text)
			}
			texts[target] = append(texts[target], doc)
		}
	}
	maps.Copy(s.layers, given)
	for _, target := range slices.Sorted(maps.Keys(texts)) {
		content := userdata.Join(texts[target])
		if len(texts[target]) == 1 {
			content = []byte(texts[target][0].Text)
		}
		s.in.Save = append(s.in.Save, resource.File{Kind: resource.Saved, Path: target, Content: content, Mode: resource.Private})
		var problems diag.Report
		if texts[target], problems = userdata.Unwrap(target, content); problems.Failed() && !given[target].problems.Failed() {
			problem := problems.AtLeast(diag.Failure)[0]
			problem.Message = "once saved here, the documents could not be read again: " + problem.Message
			given[target].problems.Add(problem)
		}
	}
	return texts
}

// savePath is local.yaml on a live host. In an image that would outrank user-data, so there it is in conf.d.
func (a Agent) savePath(in userdata.Input) string {
	name := strings.TrimLeft(filepath.Base(in.Name), ".")
	switch {
	case a.Bus != nil:
		return LocalFile
	case in.Name == Stdin:
		name = "stdin.yaml"
	case !hasConfigSuffix(name):
		name += ".yaml"
	}
	return path.Join(ConfDir, name)
}

// droppedKeys refuses to lose, unasked, what an earlier apply saved from some other file.
func (d *decoder) droppedKeys(ctx context.Context, before, after *layer, inputs []userdata.Input) (problems diag.Report) {
	keys := map[string]bool{}
	for _, doc := range after.decoded {
		for _, s := range doc.Settings {
			keys[s.Key] = true
		}
	}
	for _, doc := range before.docs {
		from := savedName(doc)
		if slices.ContainsFunc(inputs, func(in userdata.Input) bool { return filepath.Base(in.Name) == from }) {
			continue
		}
		layers, _ := d.decode(ctx, []userdata.Document{doc})
		var lost []string
		for _, s := range config.Merge(layers).Under("") {
			if !keys[s.Key] {
				lost = append(lost, s.Name())
			}
		}
		if len(lost) > 0 {
			problems.Add(diag.Newf(diag.Failure, "drops-keys", diag.Place{Source: LocalFile, Line: doc.Line + 1},
				"this would drop %s, which came from %s", strings.Join(lost, ", "), from).
				Fixf("Name both files with -f to keep them, or add --replace to drop them."))
		}
	}
	return problems
}

func savedName(doc userdata.Document) string {
	_, rest, _ := strings.Cut(doc.Text, savedFrom)
	quoted, _, _ := strings.Cut(rest, "\n")
	if name, err := strconv.Unquote(quoted); err == nil {
		return name
	}
	return "an edit by hand"
}
