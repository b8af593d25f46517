package kubelet

import (
	"strings"
	"sync"
	"unicode"
)

// resolve finds the flag that a name means. For a field that has no flag, it makes one up that has no name.
func resolve(typed string) (Flag, bool) {
	if flag, ok := flagNamed(typed); ok {
		return flag, true
	}
	if key, ok := fieldSpelt(typed); ok {
		if flag, ok := FlagSetting(key); ok {
			return flag, true
		}
		return Flag{Field: key, syntax: syntaxOf(shapeAt(key))}, true
	}
	if flag, ok := flagSpelt(typed); ok {
		return flag, true
	}
	return Flag{Name: typed}, false
}

// fieldSpelt returns the key of the field that has this name in camelCase or kebab-case.
func fieldSpelt(typed string) (string, bool) {
	key, ok := spellings().fields[letters(typed)]
	return key, ok
}

// flagSpelt is fieldSpelt for flags.
func flagSpelt(typed string) (Flag, bool) { return flagNamed(spellings().flags[letters(typed)]) }

// spellings holds each name by its letters. Only a name that is no flag's gets this far.
var spellings = sync.OnceValue(func() (by struct{ fields, flags map[string]string }) {
	by.fields, by.flags = map[string]string{}, map[string]string{}
	for _, key := range fieldKeys() {
		by.fields[letters(key)] = key
	}
	for _, flag := range flags {
		by.flags[letters(flag.Name)] = flag.Name
	}
	return by
})

func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '.' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
