package layout

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// ownYAML is host.OwnName for directories that take only YAML.
const ownYAML = "zz-nodeboot.yaml"

// ownRuntimeYAML holds containerd's settings, so that they can be kept or changed apart from the kubelet's.
const ownRuntimeYAML = "zz-nodeboot-containerd.yaml"

// filesIn lists a directory's files with these extensions in name order, apart from nodeboot's own.
func filesIn(r *rootfs.Reader, dir string, extensions ...string) (files []string) {
	for _, e := range r.List(dir) {
		if !e.IsDir() && e.Name() != ownYAML && e.Name() != ownRuntimeYAML && slices.Contains(extensions, strings.ToLower(path.Ext(e.Name()))) {
			files = append(files, path.Join(dir, e.Name()))
		}
	}
	return files
}

// scalars returns the items of a list, or a lone value as one item.
func scalars(file string, node *yaml.Node) []kubelet.Text {
	node = cmp.Or(node.Alias, node)
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var texts []kubelet.Text
	for _, item := range items {
		if value := cmp.Or(item.Alias, item); value.Kind == yaml.ScalarNode && !yamltree.IsNull(value) && value.Value != "" {
			texts = append(texts, kubelet.Text{Text: strings.TrimSpace(value.Value), Place: diag.Place{Source: file, Line: item.Line}})
		}
	}
	return texts
}

func unreadable(file string, err error) *diag.Problem {
	return new(diag.Newf(diag.Failure, diag.Unreadable, diag.In(file), "cannot read the kubelet's settings from this file: %v", err).
		Fixf("Correct the file, then run this again."))
}
