package config

import (
	"maps"
	"slices"
	"strings"
)

// Merge layers documents, lowest first.
func Merge(docs []Document) Settings {
	merged := layers{}
	for _, doc := range docs {
		for _, s := range doc.Settings {
			if s.Value == nil {
				merged.remove(s)
			} else {
				merged.set(s)
			}
		}
	}
	settings := Settings(slices.Collect(maps.Values(merged)))
	for _, s := range settings {
		slices.Reverse(s.Shadows)
	}
	settings.Sort()
	return settings
}

// layers holds each key's top setting. Its shadows run oldest first here, so that adding one is an append.
type layers map[string]Setting

func (l layers) set(s Setting) {
	lower, ok := l[s.Key]
	if !ok {
		l[s.Key] = s
		return
	}
	if !onlyConfirms(s, lower) {
		s.Shadows = append(lower.Shadows, Shadow{lower.Value, lower.Origin}) //nolint:gocritic // lower is dropped
		l[s.Key] = s
	}
}

// remove leaves a null in place of each key that it removes, so that reports can say what hid the key.
func (l layers) remove(null Setting) {
	for key, lower := range l {
		if lower.Value != nil && covers(null.Key, lower) {
			l.set(Setting{Key: key, Origin: null.Origin})
		}
	}
}

func covers(key string, s Setting) bool {
	if k, ok := s.Value.(Kubelet); ok && key+"." == FlagPrefix && k.Arg.Name != "" {
		return true // an argument that became a field is still an argument
	}
	rest, ok := strings.CutPrefix(s.Key, key)
	return ok && (rest == "" || rest[0] == '.')
}

// onlyConfirms reports whether s is a bare `enabled: true` over periods that already turn shutdown on.
func onlyConfirms(s, lower Setting) bool {
	upper, _ := s.Value.(Shutdown)
	beneath, _ := lower.Value.(Shutdown)
	return upper.Mode == Enabled && beneath.Periods.Need() > 0
}
