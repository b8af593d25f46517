package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// format undoes parse. Some values take more than one use of their flag.
func (s syntax) format(tree any) []string {
	switch t := tree.(type) {
	case map[string]any:
		pairs := s.formatPairs(t)
		if s == asOnePair {
			return pairs
		}
		return []string{strings.Join(pairs, ",")}
	case []any:
		var parts []string
		for _, item := range t {
			parts = append(parts, s.formatItem(item))
		}
		if s == asMemory { // before 1.24, a use holds one NUMA node
			return parts
		}
		return []string{strings.Join(parts, ",")}
	}
	return []string{fmt.Sprint(tree)}
}

func (s syntax) formatPairs(tree map[string]any) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(tree)) {
		switch s {
		case asThresholds:
			pairs = append(pairs, fmt.Sprintf("%s<%v", key, tree[key]))
		case asHeaders:
			values, _ := tree[key].([]any)
			for _, value := range values {
				pairs = append(pairs, fmt.Sprintf("%s:%v", key, value))
			}
		default:
			pairs = append(pairs, fmt.Sprintf("%s=%v", key, tree[key]))
		}
	}
	return pairs
}

func (s syntax) formatItem(item any) string {
	fields, _ := item.(map[string]any)
	switch {
	case s == asMemory:
		limits, _ := fields["limits"].(map[string]any)
		return fmt.Sprintf("%v:%s", fields["numaNode"], strings.Join(s.formatPairs(limits), ","))
	case s == asTaints && fields["value"] == nil:
		return fmt.Sprintf("%v:%v", fields["key"], fields["effect"])
	case s == asTaints:
		return fmt.Sprintf("%v=%v:%v", fields["key"], fields["value"], fields["effect"])
	}
	text := fmt.Sprint(item)
	if text == "" || strings.ContainsAny(text, `,"`) {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
