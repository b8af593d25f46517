package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// What a kubelet's configuration file starts with.
const (
	ConfigAPIVersion = "kubelet.config.k8s.io/v1beta1"
	ConfigKind       = "KubeletConfiguration"
)

// Decode reads a kubelet.config mapping strictly, and returns what it sets, in the order written.
// Unknown fields are returned too: only Check, which knows the version, can judge them.
func Decode(node *yaml.Node, source string) ([]Entry, diag.Report) {
	d := decoder{source: source}
	d.document(node)
	return d.entries, d.report
}

// File is a kubelet's --config file, or one of its drop-ins. Path is the path that the kubelet sees.
type File struct {
	Path    string
	Entries []Entry
}

// ParseFile reads a host's YAML or JSON file. Unknown fields and odd values are kept, so that a copy loses nothing.
func ParseFile(path string, data []byte) (File, error) {
	if json.Valid(data) { // JSON may escape a slash, which the YAML library does not take
		data = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, "/").Replace(string(data)))
	}
	root, err := yamltree.Parse(data, 0)
	if err != nil {
		return File{Path: path}, fmt.Errorf("%s: %w", path, err)
	}
	d := decoder{source: path, lenient: true}
	d.document(root)
	if len(d.report) > 0 {
		first := d.report[0]
		return File{Path: path}, errors.New(first.Place.String() + ": " + first.Message)
	}
	return File{Path: path, Entries: d.entries}, nil
}

// decoder flattens a tree from yamltree into entries.
type decoder struct {
	source  string
	lenient bool // for a host's file, whose faults are not ours to refuse
	entries []Entry
	report  diag.Report
}

func (d *decoder) at(node *yaml.Node) diag.Place {
	return diag.Place{Source: d.source, Line: node.Line}
}

func (d *decoder) fail(id string, place diag.Place, key, cause, fix string) {
	if !d.lenient {
		key = strings.TrimSuffix(configPrefix+key, ".")
	}
	if key != "" {
		cause = key + ": " + cause
	}
	d.report.Add(diag.Newf(diag.Invalid, id, place, "%s", cause).Fixf("%s", fix))
}

func (d *decoder) document(node *yaml.Node) {
	if yamltree.IsNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		d.fail("bad-value", d.at(node), "", "this is not a mapping", "Write one field on each line, as in maxPods: 58.")
		return
	}
	header := map[string]string{"apiVersion": ConfigAPIVersion, "kind": ConfigKind}
	for _, m := range d.members("", node) {
		if want, isHeader := header[m.name]; !isHeader {
			d.member("", m, configShape())
		} else if m.value.Value != want && (!d.lenient || m.name == "kind") {
			d.fail("bad-value", m.place, m.name, fmt.Sprintf("%.60q is not %s", m.value.Value, want), "Remove the line.")
		}
	}
}

type member struct {
	name  string
	value *yaml.Node
	place diag.Place
}

// members returns a mapping's keys. In a host's file, the last use of a key wins.
func (d *decoder) members(prefix string, node *yaml.Node) []member {
	var members []member
	index := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		m := member{pair[0].Value, pair[1], d.at(pair[0])}
		switch i, seen := index[m.name]; {
		case pair[0].Tag == "!!merge":
			d.fail("bad-value", m.place, prefix+m.name, "only a mapping can be merged", "Give it the alias of a mapping.")
		case pair[0].Kind != yaml.ScalarNode || strings.ContainsFunc(m.name, unprintable):
			d.fail("bad-value", m.place, strings.TrimSuffix(prefix, "."), "a key is not plain text", "Type the key again.")
		case !seen:
			index[m.name], members = len(members), append(members, m)
		case d.lenient:
			members[i] = m
		default:
			d.fail("duplicate-key", m.place, prefix+m.name,
				fmt.Sprintf("this is already set on line %d", members[i].place.Line), "Remove one of them.")
		}
	}
	return members
}

// member flattens one key of a struct or map.
func (d *decoder) member(prefix string, m member, parent *Shape) {
	key, s := prefix+m.name, parent.child(m.name)
	switch {
	case s == nil && (m.name == "" || strings.Contains(m.name, ".") || strings.HasPrefix(m.name, "-")):
		// No kubelet reads such a name, and as a key it would pass for a nested field or a flag.
		if !d.lenient {
			d.fail("unknown-field", m.place, key, "no field has such a name",
				"Nest fields instead of joining their names with dots, and put flags under kubelet.args.")
		}
	case !s.nested() || m.value.Kind != yaml.MappingNode:
		d.leaf(key, m.value, s, m.place)
	default:
		members := d.members(key+".", m.value)
		if len(members) == 0 {
			d.entries = append(d.entries, Entry{Key: key, Value: emptyMap, Place: m.place})
		}
		for _, inner := range members {
			d.member(key+".", inner, s)
		}
	}
}

func (d *decoder) leaf(key string, node *yaml.Node, s *Shape, place diag.Place) {
	before := len(d.report)
	e := Entry{Key: key, Value: ValueOf(d.value(key, node, s)), Place: place}
	if len(d.report) > before {
		return
	}
	if cause, fix := checkValue(e); cause != "" && !d.lenient {
		d.fail("bad-value", place, key, cause, fix)
		return
	}
	d.entries = append(d.entries, e)
}

// value converts a node to the type s, or to whatever it holds if s is nil.
func (d *decoder) value(key string, node *yaml.Node, s *Shape) any {
	if yamltree.IsNull(node) {
		return nil
	}
	switch {
	case node.Kind == yaml.SequenceNode && (s == nil || s.Kind == KindList):
		return d.list(key, node, s)
	case node.Kind == yaml.MappingNode && (s == nil || s.nested()):
		return d.object(key, node, s)
	case s == nil:
		return untyped(node)
	}
	if value, ok := s.scalar(node); ok {
		return value
	}
	if d.lenient {
		return d.value(key, node, nil)
	}
	cause, fix := s.mismatch(node, Entry{Key: key, Value: ValueOf(node.Value)}.Secret())
	d.fail("bad-value", d.at(node), key, cause, fix)
	return nil
}

func (d *decoder) list(key string, node *yaml.Node, s *Shape) []any {
	list := []any{}
	for i, item := range node.Content {
		if s == nil {
			list = append(list, d.value(key, item, nil))
			continue
		}
		itemKey := fmt.Sprintf("%s[%d]", key, i)
		if yamltree.IsNull(item) && !d.lenient {
			d.fail("bad-value", d.at(item), itemKey, "the item is empty", "Remove it, or give it a value.")
		}
		list = append(list, d.value(itemKey, item, s.Elem))
	}
	return list
}

// object converts a mapping inside a leaf, with the keys that /configz would print.
func (d *decoder) object(key string, node *yaml.Node, s *Shape) map[string]any {
	object := map[string]any{}
	if s == nil {
		for _, m := range d.members("", node) {
			object[m.name] = d.value(key, m.value, nil)
		}
		return object
	}
	for name, field := range s.Fields {
		if field.Kind == KindInt && !field.omitEmpty {
			object[name] = 0
		}
	}
	for _, m := range d.members(key+".", node) {
		field := s.child(m.name)
		if field == nil && !d.lenient {
			d.fail("unknown-field", m.place, key+"."+m.name, "unknown field", suggest(m.name, s.fieldNames()))
			continue
		}
		if value := d.value(key+"."+m.name, m.value, field); value != nil && (value != "" || field == nil || !field.omitEmpty) {
			object[m.name] = value
		}
	}
	return object
}
