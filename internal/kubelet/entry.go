package kubelet

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// Value is compact JSON with sorted keys and with durations as /configz prints them,
// so that equal values are equal strings.
type Value string

// Null removes a lower layer's value.
const Null Value = "null"

const (
	emptyMap  Value = "{}"
	emptyList Value = "[]"
)

// ValueOf encodes a string, bool or number, or lists and maps of them. What JSON cannot hold becomes Null.
func ValueOf(tree any) Value {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if enc.Encode(tree) != nil {
		return Null
	}
	return Value(strings.TrimSuffix(b.String(), "\n"))
}

// String returns the value for people to read: a string loses its quotes.
func (v Value) String() string {
	var s string
	if strings.HasPrefix(string(v), `"`) && json.Unmarshal([]byte(v), &s) == nil {
		return s
	}
	return string(v)
}

// MarshalJSON returns the value itself.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte(Null), nil
	}
	return []byte(v), nil
}

// tree decodes the value. Whole numbers are int64, as a float64 would round the large ones.
func (v Value) tree() any {
	dec := json.NewDecoder(strings.NewReader(string(v)))
	dec.UseNumber()
	var tree any
	if dec.Decode(&tree) != nil {
		return nil
	}
	return withNumbers(tree)
}

func withNumbers(tree any) any {
	switch t := tree.(type) {
	case json.Number:
		if n, err := t.Int64(); err == nil {
			return n
		}
		f, _ := t.Float64() // out of range gives the nearest value
		return f
	case []any:
		for i := range t {
			t[i] = withNumbers(t[i])
		}
	case map[string]any:
		for key := range t {
			t[key] = withNumbers(t[key])
		}
	}
	return tree
}

func (v Value) list() []any {
	items, _ := v.tree().([]any)
	return items
}

func (v Value) integer() (int64, bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// duration returns zero for what is not a duration.
func (v Value) duration() time.Duration {
	d, _ := time.ParseDuration(v.String())
	return d
}

func (v Value) isZero() bool {
	return slices.Contains([]Value{"", Null, "0", "false", `""`, `"0s"`, emptyList, emptyMap}, v)
}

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
