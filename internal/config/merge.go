package config

import (
	"slices"
	"strings"
)

// Merge layers documents, lowest first.
func Merge(docs []Document) Settings {
	most := 0
	for _, doc := range docs {
		most += len(doc.Settings)
	}
	merged := layers{make(Settings, 0, most), make(map[string]int, most)}
	for _, doc := range docs {
		for _, s := range doc.Settings {
			if s.Value == nil {
				merged.remove(s)
			} else {
				merged.set(s)
			}
		}
	}
	for _, s := range merged.top {
		slices.Reverse(s.Shadows)
	}
	merged.top.Sort()
	return merged.top
}

// layers holds each key's top setting. Its shadows run oldest first here, so that adding one is an append.
type layers struct {
	top   Settings
	index map[string]int // into top, by key
}

func (l *layers) set(s Setting) {
	i, ok := l.index[s.Key]
	if !ok {
		l.index[s.Key], l.top = len(l.top), append(l.top, s)
	} else if lower := l.top[i]; !onlyConfirms(s, lower) {
		s.Shadows = append(lower.Shadows, Shadow{lower.Value, lower.Origin}) //nolint:gocritic // lower is dropped
		l.top[i] = s
	}
}

// remove leaves a null in place of each key that it removes, so that reports can say what hid the key.
func (l *layers) remove(null Setting) {
	for _, lower := range l.top {
		if lower.Value != nil && covers(null.Key, lower) {
			l.set(Setting{Key: lower.Key, Origin: null.Origin})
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
