package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// decoder walks one document. It notes each problem and carries on, so that one run finds them all.
type decoder struct {
	source   string
	doc      Document
	shutdown shutdownParts
	problems diag.Report
}

// field is a value in the document, with the dotted key that leads to it.
type field struct {
	*yaml.Node
	key   string
	place diag.Place
}

// handlers maps each key of a section to the function that reads it.
type handlers map[string]func(field)

func (d *decoder) invalid(f field, id, message, fix string) {
	d.report(diag.Invalid, f, id, message, fix)
}

func (d *decoder) report(severity diag.Severity, f field, id, message, fix string) {
	if f.key != "" {
		message = f.key + ": " + message
	}
	d.problems.Add(diag.Problem{ID: id, Severity: severity, Place: f.place, Message: message, Fix: fix})
}

func (d *decoder) set(f field, key string, value Value) {
	d.doc.Settings = append(d.doc.Settings, Setting{Key: key, Value: value, Origin: f.place})
}

// removes handles a null or a blank, and reports whether f was one. A blank is not taken for a null:
// it is what is left when the lines under a key are commented out, or a template variable is unset.
func (d *decoder) removes(f field, key string) bool {
	if yamltree.IsNull(f.Node) && !isBlank(f.Node) {
		d.set(f, key, nil)
	}
	return yamltree.IsNull(f.Node)
}

// leaf wraps the reader of a single value with the handling of null.
func (d *decoder) leaf(key string, read func(field)) func(field) {
	return func(f field) {
		if isBlank(f.Node) {
			d.report(diag.Warning, f, "blank-value", "no value is given, so this line does nothing",
				"Give a value, or write null to remove the value of a lower layer.")
		}
		if !d.removes(f, key) {
			read(f)
		}
	}
}

// pairs calls visit for each key of a mapping.
func (d *decoder) pairs(f field, visit func(name string, child field)) {
	if f.Kind != yaml.MappingNode {
		d.invalid(f, "wrong-type", "expected keys and values, found "+describe(f.Node),
			"Put each key on a line of its own, indented, with a space after its colon.")
		return
	}
	seen := make(map[string]int, len(f.Content)/2)
	for pair := range slices.Chunk(f.Content, 2) {
		name := pair[0].Value
		child := field{pair[1], strings.TrimPrefix(f.key+"."+printable(name), "."), diag.Place{Source: d.source, Line: pair[0].Line}}
		if first, ok := seen[name]; ok {
			d.invalid(child, "duplicate-key", fmt.Sprintf("the key is also on line %d", first),
				"Keep one of the two. Separate documents with a line of ---.")
			continue
		}
		seen[name] = child.place.Line
		visit(name, child)
	}
}

// section reads a part of the document that a null can remove.
func (d *decoder) section(f field, known handlers) {
	if !d.removes(f, f.key) {
		d.record(f, known)
	}
}

// record reads a mapping whose keys are all known.
func (d *decoder) record(f field, known handlers) {
	d.pairs(f, func(name string, child field) {
		if read, ok := known[name]; ok {
			read(child)
			return
		}
		names := slices.Sorted(maps.Keys(known))
		fix := "The keys here are " + strings.Join(names, ", ") + "."
		if inner, ok := map[string]string{"containerd": "limits", "kubelet": "config"}[f.key]; ok {
			fix = fmt.Sprintf("Did you mean %s.%s.%s? %s", f.key, inner, printable(name), fix)
		}
		if near := diag.Closest(name, names); near != "" {
			fix = fmt.Sprintf("Did you mean %q?", near)
		}
		d.invalid(child, "unknown-key", "unknown key", fix)
	})
}

func (d *decoder) items(f field, visit func(field)) {
	if f.Kind != yaml.SequenceNode {
		d.invalid(f, "wrong-type", "expected a list, found "+describe(f.Node), "Start each item with a dash, or put the items in [brackets].")
		return
	}
	for i, item := range f.Content {
		visit(field{item, fmt.Sprintf("%s[%d]", f.key, i), diag.Place{Source: d.source, Line: item.Line}})
	}
}

// text returns a scalar as it was typed, so that 1.30 does not become 1.3.
func (d *decoder) text(f field) (string, bool) {
	if f.Kind != yaml.ScalarNode {
		d.invalid(f, "wrong-type", "expected a single value, found "+describe(f.Node), "Put one value after the colon.")
		return "", false
	}
	return strings.TrimSpace(f.Value), true
}

func (d *decoder) boolean(f field) (value, ok bool) {
	text, ok := d.text(f)
	if !ok {
		return false, false
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	d.invalid(f, "bad-value", fmt.Sprintf("%q is neither true nor false", text), "Write true or false.")
	return false, false
}

func (d *decoder) duration(f field) (time.Duration, bool) {
	text, ok := d.text(f)
	if !ok {
		return 0, false
	}
	value, err := time.ParseDuration(text)
	if err != nil {
		d.invalid(f, "bad-duration", fmt.Sprintf("%q is not a duration", text), "Write a number and its unit, such as 45s, 2m or 1m30s.")
		return 0, false
	}
	return value, true
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}

// printable escapes what a terminal would hide or act on.
func printable(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }) {
		return name
	}
	quoted := strconv.QuoteToASCII(name)
	return quoted[1 : len(quoted)-1]
}
