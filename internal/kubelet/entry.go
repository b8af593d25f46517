package kubelet

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// Entry is one leaf setting. Structs and maps are flattened, and a list is one leaf.
// So is a field that the tables do not know, whatever it holds.
type Entry struct {
	// Key is a dotted field path such as "evictionHard.memory.available",
	// or a name such as "--node-ip" for a flag that has no field.
	Key string
	// Value is "{}" for a map that is explicitly empty, and a flag's text where the key is a flag.
	Value Value
	// Arg is the kubelet flag that the entry came from, and zero for configuration.
	Arg   Arg
	Place diag.Place
}

// Arg is a flag and its value. Name has no leading dashes.
type Arg struct {
	Name, Value string
	Place       diag.Place
	// Preset marks a flag that a distribution passes only if nobody else gives one of that name.
	Preset bool
}

func (a Arg) String() string { return "--" + a.Name + "=" + a.Value }

// Text is a string and where it was written.
type Text struct {
	Text  string
	Place diag.Place
	Block bool // its line breaks are those of its file
}

// Secret reports whether the value may hold a credential, and so must be masked in output.
func (e Entry) Secret() bool {
	if under(e.Key, keyURLHeader) || e.Key == "--manifest-url-header" || e.Key == "--storage-driver-password" {
		return true
	}
	text := strings.ToLower(string(e.Value))
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		authority, _, _ := strings.Cut(rest, "/")
		// A query is where signed URLs keep their signature.
		if strings.Contains(authority, "@") || strings.Contains(rest, "?") {
			return true
		}
	}
	unknown := !e.known()
	return slices.ContainsFunc([]string{"password", "passwd", "token", "secret", "header"}, func(word string) bool {
		return strings.Contains(text, word+"=") || unknown && strings.Contains(strings.ToLower(e.Key)+text, word)
	})
}

// known reports whether some version in the tables has the entry's flag or field.
func (e Entry) known() bool {
	if name, isFlag := strings.CutPrefix(e.Key, "--"); isFlag {
		_, ok := flagNamed(name)
		return ok
	}
	return shapeAt(e.Key) != nil
}

func (e Entry) flagOnly() bool { return strings.HasPrefix(e.Key, "--") }
func (e Entry) fromFlag() bool { return e.Arg.Name != "" }

// name is what a message calls the entry.
func (e Entry) name() string {
	switch {
	case e.fromFlag():
		return "--" + e.Arg.Name
	case e.flagOnly():
		return e.Key
	}
	return configPrefix + e.Key
}

const (
	configPrefix = "kubelet.config."
	argsPrefix   = "kubelet.args: "
)

// under reports whether key is root or lies inside it.
func under(key, root string) bool {
	rest, ok := strings.CutPrefix(key, root)
	return ok && (rest == "" || rest[0] == '.')
}

// find returns the last entry with this key.
func find(entries []Entry, key string) (Entry, bool) {
	for _, e := range slices.Backward(entries) {
		if e.Key == key {
			return e, true
		}
	}
	return Entry{}, false
}

// valueAt returns the last value of this key, or "".
func valueAt(entries []Entry, key string) Value {
	e, _ := find(entries, key)
	return e.Value
}

func filter(entries []Entry, keep func(Entry) bool) []Entry {
	var kept []Entry
	for _, e := range entries {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func within(entries []Entry, root string) []Entry {
	return filter(entries, func(e Entry) bool { return under(e.Key, root) })
}

// latest keeps the last entry of each key, sorted by key, without the empty maps that others have filled.
func latest(entries []Entry) []Entry {
	sorted := slices.Clone(entries)
	slices.Reverse(sorted)
	slices.SortStableFunc(sorted, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	sorted = slices.CompactFunc(sorted, func(a, b Entry) bool { return a.Key == b.Key })
	return filter(sorted, func(e Entry) bool { return e.Value != emptyMap || len(within(sorted, e.Key)) == 1 })
}

// unprintable reports whether r could end a line or hide in one.
func unprintable(r rune) bool {
	return r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
