package kubelet

import (
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// Setup is everything that one kubelet is started with.
type Setup struct {
	Version Version
	Main    *File  // nil without --config
	DropIns []File // in the order in which they load
	Args    []Arg
}

// Resolved is an entry that wins, and those that it hides, nearest first.
type Resolved struct {
	Entry
	Shadows []Entry
}

// Effective returns what is set explicitly and wins, sorted by key. Each field has the value that /configz
// shows, except that /configz leaves out most zeros. A flag that has no field in this version is keyed by its name.
func (s Setup) Effective() []Resolved {
	stack := s.files()
	for _, e := range assignments(s.Args) {
		flag, _ := flagNamed(e.Arg.Name)
		switch {
		case e.flagOnly():
		case !s.Version.hasField(e.Key):
			text := e.Arg.Value
			if flag.syntax == asDuration {
				text = e.Value.String()
			}
			e.Key, e.Value = e.name(), ValueOf(text)
		case flag.replacesMap():
			stack.hide(e, func(lower Entry) bool { return !lower.fromFlag() && under(lower.Key, flag.Field) })
		}
		stack.set(s.Version.encode(e))
	}
	return stack.resolve()
}

// Lookup returns the entry that wins for a key. A flag is found by its field even in a version that lacks the field.
func (s Setup) Lookup(key string) (Entry, bool) {
	if e, ok := find(winners(s.Effective()), key); ok {
		return e, true
	}
	return find(Entries(s.Args), key)
}

func winners(resolved []Resolved) []Entry {
	entries := make([]Entry, len(resolved))
	for i, r := range resolved {
		entries[i] = r.Entry
	}
	return entries
}

// replacesMap reports whether the flag discards what files put in its map.
func (f Flag) replacesMap() bool {
	return f.Field != "" && f.Field != keyGates && shapeAt(f.Field).Kind == KindMap
}

// mainEntries returns what the --config file sets, with paths resolved as the kubelet resolves them.
func (s Setup) mainEntries() []Entry {
	if s.Main == nil {
		return nil
	}
	var entries []Entry
	for _, e := range s.Main.Entries {
		if e.Value != Null {
			entries = append(entries, e.resolved(path.Dir(s.Main.Path)))
		}
	}
	return entries
}

// files merges the --config file and the drop-ins, in the way of the version.
func (s Setup) files() *stack {
	v, st := s.Version, &stack{}
	for _, e := range s.mainEntries() {
		if v.hasField(e.Key) && !v.defaults(e) {
			st.set(e)
		}
	}
	if v.before(28) {
		return st
	}
	fromMain := slices.Clone(st.live)
	for _, file := range s.DropIns {
		if v == 28 {
			st.remove(hasDefault) // each drop-in is filled with defaults, which then count as set
		}
		for _, e := range file.Entries {
			inside := func(lower Entry) bool { return under(lower.Key, e.Key) }
			switch {
			case !v.hasField(e.Key), v == 28 && e.Value.isZero(), e.Key == keyResolvConf && v.dropInsMissResolvConf():
			case e.Value == Null && v.before(32): // it undoes earlier drop-ins, but cannot reach the --config file
				st.remove(func(lower Entry) bool { return inside(lower) && !slices.Contains(fromMain, lower) })
			case e.Value == Null, v.defaults(e) && !v.before(32):
				st.remove(inside)
			default:
				st.set(e)
			}
		}
	}
	return st
}

func hasDefault(e Entry) bool {
	return shapeAt(e.Key).pointer || slices.Contains(zeroMeansDefault, e.Key) || e.Key == keyEnforce
}

// stack holds assignments, lowest first. The last of a key wins.
type stack struct {
	live   []Entry
	hidden []Resolved // entries that a flag discarded along with their map, under the entry that did so
}

func (st *stack) set(e Entry) { st.live = append(st.live, e) }

func (st *stack) remove(match func(Entry) bool) { st.live = slices.DeleteFunc(st.live, match) }

func (st *stack) hide(by Entry, match func(Entry) bool) {
	st.hidden = append(st.hidden, Resolved{by, filter(st.live, match)})
	st.remove(match)
}

func (st *stack) resolve() []Resolved {
	var resolved []Resolved
	won := latest(st.live)
	for _, e := range won {
		if s := shapeAt(e.Key); e.Value == emptyMap && s != nil && s.Kind == KindStruct {
			continue // defaults fill it
		}
		var lower []Entry
		for _, h := range st.hidden {
			lower = append(lower, filter(h.Shadows, func(shadow Entry) bool {
				_, stillSet := find(won, shadow.Key)
				return shadow.Key == e.Key || !stillSet && h.Key == e.Key
			})...)
		}
		lower = append(lower, filter(st.live, func(other Entry) bool { return other.Key == e.Key })...)
		slices.Reverse(lower)
		resolved = append(resolved, Resolved{e, append([]Entry(nil), lower[1:]...)})
	}
	return resolved
}

// MergedCopy returns a whole --config file that means what Main with fields as a drop-in means from 1.32 on.
func (s Setup) MergedCopy(fields []Entry) []Entry {
	entries := s.mainEntries()
	restate := func(key string, value Value) {
		entries = append(entries, Entry{Key: key, Value: value, Place: diag.In("kubelet default")})
	}
	if s.Main == nil { // these have other defaults as soon as there is a --config
		restate("authentication.anonymous.enabled", "true")
		restate("authentication.webhook.enabled", "false")
		restate("authorization.mode", `"AlwaysAllow"`)
		restate("readOnlyPort", "10255")
		if !s.Version.before(26) {
			restate(keyEvictionHard, emptyMap)
		}
	}
	// A file's defaults depend on what else it sets. A drop-in comes too late to change them.
	if len(within(fields, keyEvictionHard)) > 0 && len(within(entries, keyEvictionHard)) == 0 {
		for _, e := range s.Version.defaultThresholds() {
			restate(e.Key, e.Value)
		}
	}
	if !valueAt(fields, keyUpdateFrequency).isZero() && valueAt(entries, keyReportFrequency).isZero() {
		if inherited := valueAt(entries, keyUpdateFrequency); inherited.isZero() {
			restate(keyReportFrequency, `"5m0s"`)
		} else {
			restate(keyReportFrequency, inherited)
		}
	}
	for _, e := range fields {
		if e.Value == Null {
			entries = filter(entries, func(lower Entry) bool { return !under(lower.Key, e.Key) })
		} else {
			entries = append(entries, e.resolved("/"))
		}
	}
	return latest(entries)
}
