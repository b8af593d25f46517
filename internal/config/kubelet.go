package config

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

func (d *decoder) kubeletSection(f field) {
	var fields, args []kubelet.Entry
	d.section(f, handlers{
		"config": func(f field) { fields = d.kubeletConfig(f) },
		"args":   func(f field) { args = d.kubeletArgs(f) },
	})
	written := map[string]kubelet.Entry{}
	for _, e := range fields {
		written[e.Key] = e
		d.kubeletEntry("kubelet.config", e)
	}
	// Arguments go on top, as they do on a command line.
	for _, e := range args {
		if other, ok := written[e.Key]; ok && other.Value != e.Value && !kubelet.IsPeriodKey(e.Key) {
			d.problems.Add(diag.Newf(diag.Warning, "set-twice", other.Place,
				"%s%s: the argument on line %d sets this too, and wins", FieldPrefix, e.Key, e.Place.Line).Fixf("Keep one of the two."))
		}
		d.kubeletEntry("kubelet.args", e)
	}
}

func (d *decoder) kubeletEntry(section string, e kubelet.Entry) {
	if kubelet.IsPeriodKey(e.Key) {
		d.periodFromKubelet(field{key: section, place: e.Place}, e)
		return
	}
	d.doc.Settings = append(d.doc.Settings, FromKubelet(e))
}

func (d *decoder) kubeletConfig(f field) []kubelet.Entry {
	if d.removes(f, f.key) {
		return nil
	}
	return kubelet.Decode(yamltree.Field{Node: f.Node, Key: f.key, Place: f.place, Problems: &d.problems})
}

// kubeletArgs takes a list, or one string as it would stand in KUBELET_EXTRA_ARGS.
func (d *decoder) kubeletArgs(f field) []kubelet.Entry {
	if d.removes(f, f.key) {
		return nil
	}
	var (
		typed []kubelet.Text
		size  int
	)
	add := func(item field) {
		if item.Kind != yaml.ScalarNode {
			d.invalid(item, "wrong-type", "expected an argument, found "+describe(item.Node),
				`Write it in quotes, like "--max-pods=58". Fields with values go under kubelet.config.`)
			return
		}
		block := item.Style&yaml.LiteralStyle != 0
		if block {
			item.place.Line = item.Line + 1 // the text starts below the |
		}
		size += len(item.Value)
		typed = append(typed, kubelet.Text{Text: item.Value, Place: item.place, Block: block})
	}
	if f.Kind == yaml.SequenceNode {
		f.Node = &yaml.Node{Kind: f.Kind, Content: rejoinAtCommas(f.Content)}
		d.items(f, add)
	} else {
		add(f)
	}
	const longest = 16 << 10 // bounds the work that one string can cause
	if size > longest {
		d.invalid(f, "too-large", "the arguments are longer than the limit of 16 KiB", "Move settings to kubelet.config, or split them over several documents.")
		return nil
	}
	entries, problems := kubelet.DecodeArgs(typed)
	d.problems.Add(problems...)
	return entries
}

// rejoinAtCommas mends [--node-labels=a=b,c=d], which YAML reads as two items. No one means a second
// argument by text that follows a flag's value with neither a space nor a dash.
func rejoinAtCommas(items []*yaml.Node) (joined []*yaml.Node) {
	isPlain := func(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }
	for _, item := range items {
		if len(joined) > 0 {
			last := joined[len(joined)-1]
			adjacent := item.Line == last.Line && item.Column == last.Column+utf8.RuneCountInString(last.Value)+1
			if adjacent && isPlain(last) && isPlain(item) && strings.HasPrefix(last.Value, "-") && strings.Contains(last.Value, "=") && !strings.HasPrefix(item.Value, "-") {
				last.Value += "," + item.Value
				continue
			}
		}
		joined = append(joined, new(*item))
	}
	return joined
}
