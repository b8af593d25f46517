package kubelet

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// nest returns the fields as a tree of maps, lists and scalars, without apiVersion and kind.
// A later entry wins, and flags that have no field are left out.
func nest(entries []Entry) map[string]any {
	root := map[string]any{}
	for _, e := range latest(entries) {
		if e.flagOnly() {
			continue
		}
		path, _ := locate(e.Key)
		parent := root
		for _, name := range path[:len(path)-1] {
			child, ok := parent[name].(map[string]any)
			if !ok {
				child = map[string]any{}
				parent[name] = child
			}
			parent = child
		}
		parent[path[len(path)-1]] = e.Value.tree()
	}
	return root
}

// Render returns a KubeletConfiguration with these fields and no others.
// Marshalling the upstream type would not do: it writes unset durations as "0s", and drops a wanted zero.
func Render(entries []Entry) []byte {
	var b strings.Builder
	b.WriteString("apiVersion: " + ConfigAPIVersion + "\nkind: " + ConfigKind + "\n")
	writeMapping(&b, nest(entries), "", "")
	return []byte(b.String())
}

// writeMapping writes block YAML. The first key follows lead, which may hold a list's dash.
func writeMapping(b *strings.Builder, mapping map[string]any, lead, indent string) {
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		b.WriteString(lead + inline(key) + ":")
		lead = indent
		inner, _ := mapping[key].(map[string]any)
		list, _ := mapping[key].([]any)
		switch {
		case len(inner) > 0:
			b.WriteString("\n")
			writeMapping(b, inner, indent+"  ", indent+"  ")
		case len(list) > 0:
			b.WriteString("\n")
			writeList(b, list, indent+"  ")
		default:
			b.WriteString(" " + inline(mapping[key]) + "\n")
		}
	}
}

func writeList(b *strings.Builder, list []any, indent string) {
	for _, item := range list {
		if inner, _ := item.(map[string]any); len(inner) > 0 {
			writeMapping(b, inner, indent+"- ", indent+"  ")
		} else {
			b.WriteString(indent + "- " + inline(item) + "\n")
		}
	}
}

// bare matches names, paths and numbers with a unit, which are strings in every version of YAML.
var bare = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[A-Za-z/][\w./-]*|(?:\d+(?:h|m|s|ms|[KMGT]i|%))+)$`)
})

func inline(tree any) string {
	switch t := tree.(type) {
	case string:
		if _, isBool := yamlBool(t); isBool || strings.EqualFold(t, "null") || !bare().MatchString(t) {
			return strconv.Quote(t) // YAML has all of Go's escapes
		}
		return t
	case float64:
		return strconv.FormatFloat(t, 'f', -1, 64)
	case bool, int64:
		return fmt.Sprint(t)
	}
	return string(ValueOf(tree))
}
