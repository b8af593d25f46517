package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// What every document starts with.
const (
	APIVersion = "nodeboot/v1"
	Kind       = "NodebootConfig"
)

// Document is one decoded document: its settings in the order that they apply, and what it includes.
type Document struct {
	Settings []Setting
	Includes []Include
}

// Decode reads a document. With errors, the result holds the settings that were sound.
func Decode(doc userdata.Document) (Document, diag.Report) {
	node, problems := parse(doc)
	if node == nil {
		return Document{}, problems
	}
	d := &decoder{source: doc.Source}
	root := field{Node: node, place: diag.Place{Source: doc.Source, Line: node.Line}}
	var apiVersion, kind *field
	d.record(root, handlers{
		"apiVersion": func(f field) { apiVersion = &f },
		"kind":       func(f field) { kind = &f },
		"containerd": func(f field) { d.section(f, handlers{"limits": d.limits}) },
		"shutdown":   d.shutdownSection,
		"kubelet":    d.kubeletSection,
		"sysctls":    d.sysctls,
		"include":    d.includes,
		"host":       d.host,
	})
	d.header(root, apiVersion, "apiVersion", APIVersion)
	d.header(root, kind, "kind", Kind)
	d.settleShutdown()
	slices.SortStableFunc(d.problems, func(a, b diag.Problem) int { return cmp.Compare(a.Place.Line, b.Place.Line) })
	return d.doc, d.problems
}

func (d *decoder) header(root field, f *field, name, want string) {
	fix := fmt.Sprintf("Write \"%s: %s\".", name, want)
	switch {
	case f == nil:
		d.invalid(root, "bad-header", "the document has no "+name, fix)
	case f.Value != want:
		d.invalid(*f, "bad-header", fmt.Sprintf("this nodeboot does not know %q", f.Value), fix)
	}
}

func (d *decoder) host(f field) {
	d.section(f, handlers{
		"layout": d.leaf(KeyLayout, func(f field) {
			if name, ok := d.text(f); ok {
				d.set(f, KeyLayout, Text(name))
			}
		}),
		"kubernetesVersion": d.leaf(KeyVersion, func(f field) {
			text, ok := d.text(f)
			if !ok {
				return
			}
			version, err := kubelet.ParseVersion(text)
			if err != nil {
				d.invalid(f, "bad-value", fmt.Sprintf("%q is not a Kubernetes version", text), `Write it like "1.30".`)
				return
			}
			d.set(f, KeyVersion, version)
		}),
	})
}
