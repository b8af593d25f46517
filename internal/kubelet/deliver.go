package kubelet

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// Delivery is how settings reach a kubelet.
type Delivery struct {
	// Fields go in the last drop-in, or through MergedCopy. They are sorted by key.
	Fields []Entry
	// Args go last on the command line, sorted by name. A name repeats only where one use cannot hold the value:
	// --cpu-manager-policy-options and --reserved-memory.
	Args []Arg
}

// Deliver decides how the wanted entries, which have passed Check, reach the kubelet of the host s.
// With merged, the fields will go through MergedCopy instead of a drop-in.
//
// A flag becomes a field only where that means the same as passing it last. What a host's flag would shadow,
// and what would make the kubelet exit together with the host's settings, is reported and left out.
func (s Setup) Deliver(want []Entry, merged bool) (Delivery, diag.Report) {
	var refused diag.Report
	for want = latest(want); ; {
		r := router{Setup: s, merged: merged, want: want, flags: Entries(s.Args), files: winners(s.files().resolve())}
		r.route()
		before := len(want)
		for _, c := range s.Version.conflicts(winners(s.With(r.Delivery, merged).Effective())) {
			ours := func(e Entry) bool {
				return slices.ContainsFunc(c.entries, func(party Entry) bool { return party.Key == e.Key })
			}
			if i := slices.IndexFunc(want, ours); i >= 0 {
				refused.Add(diag.Newf(diag.Failure, c.id, want[i].Place, "%s", c.cause).
					Fixf("%s As it is, the kubelet on this host would exit.", c.fix))
				want = slices.DeleteFunc(want, ours)
			}
		}
		if len(want) == before {
			return r.Delivery, append(refused, r.report...)
		}
	}
}

// With returns the setup once the delivery is made. The entries keep their own places.
func (s Setup) With(d Delivery, merged bool) Setup {
	switch {
	case len(d.Fields) == 0:
	case merged:
		s.Main = &File{Entries: s.MergedCopy(d.Fields)}
	default:
		s.DropIns = append(slices.Clone(s.DropIns), File{Entries: d.Fields})
	}
	s.Args = slices.Concat(s.Args, d.Args)
	return s
}

// router sorts wanted entries into fields and flags.
type router struct {
	Setup
	merged       bool
	want         []Entry
	flags, files []Entry // what the host's flags and files set

	Delivery Delivery
	report   diag.Report
}

func (r *router) route() {
	done := map[string]bool{}
	for _, e := range r.want {
		flag, hasFlag := FlagSetting(e.Key)
		switch {
		case e.flagOnly():
			r.Delivery.Args = append(r.Delivery.Args, Arg{Name: e.Key[len("--"):], Value: e.Value.String(), Place: e.Place})
		case !hasFlag:
			r.addField(e, Flag{})
		case !done[flag.Name]:
			done[flag.Name] = true
			r.routeGroup(flag, within(r.want, flag.Field))
		}
	}
	r.addCompanions()
	r.Delivery.Fields = latest(r.Delivery.Fields)
	slices.SortStableFunc(r.Delivery.Args, func(a, b Arg) int { return strings.Compare(a.Name, b.Name) })
}

// routeGroup sends all that one flag can set the same way, as the flag would discard what went as fields.
func (r *router) routeGroup(flag Flag, group []Entry) {
	if slices.ContainsFunc(group, func(e Entry) bool { return e.fromFlag() && r.staysFlag(flag, e) }) {
		r.addFlag(flag, group)
		return
	}
	for _, e := range group {
		r.addField(e, flag)
	}
}

// staysFlag reports whether e would mean something else in a file.
func (r *router) staysFlag(flag Flag, e Entry) bool {
	_, flagged := r.shadowingFlag(flag, e)
	_, droppedIn := r.shadowingDropIn(e)
	switch {
	case flagged, droppedIn, !r.Version.hasField(e.Key), r.Version.defaults(e), e.relativePath():
		return true
	case under(e.Key, "logging"): // logging starts before the files are read
		return true
	case under(e.Key, keyEvictionHard): // the flag drops the defaults, and a drop-in keeps them
		return true
	case e.Key == keyUpdateFrequency: // in --config it is also the default of the report frequency
		return r.merged
	case e.Key == keyEnforce: // an empty list is easily lost between files, and then means "pods"
		return e.Value == emptyList
	case flag.Field == keyGates: // this flag is checked against the gates before the files are read
		_, seccomp := find(slices.Concat(r.flags, r.want), "--seccomp-default")
		return seccomp && r.Version.before(25)
	}
	return flag.replacesMap() && slices.ContainsFunc(within(r.files, flag.Field), func(lower Entry) bool {
		_, wanted := find(r.want, lower.Key)
		return !wanted && lower.Value != emptyMap
	})
}

// shadowingFlag returns the host's flag entry that would outrank e in a file.
func (r *router) shadowingFlag(flag Flag, e Entry) (Entry, bool) {
	if host, ok := find(r.flags, e.Key); ok {
		return host, true
	}
	if siblings := within(r.flags, flag.Field); flag.replacesMap() && len(siblings) > 0 {
		return siblings[0], true
	}
	return Entry{}, false
}

// shadowingDropIn returns the entry of a host's drop-in that would outrank e in a merged copy.
func (r *router) shadowingDropIn(e Entry) (Entry, bool) {
	if !r.merged || len(r.DropIns) == 0 {
		return Entry{}, false
	}
	trial := Setup{Version: r.Version, Main: &File{Entries: []Entry{e}}, DropIns: r.DropIns}
	host, ok := find(trial.files().live, e.Key)
	if !ok { // 1.28 has reset it
		return Entry{Place: diag.In(r.DropIns[0].Path)}, r.Version == 28
	}
	return host, host.Place != e.Place && host.Value != e.Value
}

func (r *router) addField(e Entry, flag Flag) {
	if r.Version.defaults(e) {
		// Some versions would take it literally in a drop-in, and a real zero is seldom what a pasted file means.
		r.report.Add(diag.Newf(diag.Warning, "zero-is-unset", e.Place,
			"%s: in a file, %s means that it is not set, so it is left out", e.name(), string(e.Value)).
			Fixf("Remove it, or give it the value that you want. Only a flag under kubelet.args can pass a real zero."))
		return
	}
	if host, ok := r.shadowingFlag(flag, e); ok && (host.Key != e.Key || host.Value != e.Value) && e.Value != emptyMap {
		r.report.Add(diag.Newf(diag.Failure, "shadowed-by-flag", e.Place,
			"%s would have no effect, as the flag %s (%v) outranks it", e.name(), host.name(), host.Place).
			Fixf("Set %s under kubelet.args, which comes after it, or remove that flag if it is yours.", host.name()))
		return
	}
	if host, ok := r.shadowingDropIn(e); ok {
		r.report.Add(diag.Newf(diag.Failure, "shadowed-by-drop-in", e.Place,
			"%s would have no effect, as the drop-in %v outranks it in kubelet %v", e.name(), host.Place, r.Version).
			Fixf("Change it in that drop-in instead."))
		return
	}
	if e.Key == keyResolvConf && !r.merged && r.Version.dropInsMissResolvConf() {
		r.addFlag(flag, []Entry{e})
		return
	}
	if e.Key == "mergeDefaultEvictionSettings" && e.Value == "true" && !r.merged {
		r.report.Add(diag.Newf(diag.Warning, "no-effect", e.Place, "%s has no effect in a drop-in", e.name()).
			Fixf("Remove it. kubelet.config.evictionHard keeps the host's other thresholds anyway."))
	}
	r.Delivery.Fields = append(r.Delivery.Fields, r.Version.encode(e))
}

func (r *router) addFlag(flag Flag, group []Entry) {
	e := group[0]
	if host, ok := find(r.flags, e.Key); ok && !host.Arg.Preset && (flag.syntax == asList || flag.syntax == asMemory) {
		// The kubelet joins the two lists, and exits on some repeated items.
		if len(without(host.Value.list(), e.Value.list())) > 0 {
			r.report.Add(diag.Newf(diag.Warning, "adds-to-flag", e.Place,
				"%s adds to the same flag at %v, and does not replace it", e.name(), host.Place).
				Fixf("Remove that flag if its items are not wanted."))
		}
		added := without(e.Value.list(), host.Value.list())
		if len(added) == 0 {
			return
		}
		e.Value = ValueOf(added)
		group = []Entry{e}
	}
	args, ok := flag.args(group)
	if !ok {
		r.report.Add(diag.Newf(diag.Failure, "not-a-flag-value", e.Place,
			"%s has to reach this kubelet as --%s, which cannot carry its value", configPrefix+flag.Field, flag.Name).
			Fixf("Take commas, line breaks and outer spaces out of the value."))
		return
	}
	r.Delivery.Args = append(r.Delivery.Args, args...)
}

func without(list, others []any) []any {
	return slices.DeleteFunc(list, func(item any) bool {
		return slices.ContainsFunc(others, func(other any) bool { return ValueOf(other) == ValueOf(item) })
	})
}

// addCompanions adds the fields without which ours would change more, or less, than was asked.
func (r *router) addCompanions() {
	d := &r.Delivery
	unset := func(key string) bool { return valueAt(slices.Concat(r.flags, r.want), key) == "" }
	// One file turns serial pulls off by itself when it allows several. A drop-in comes too late for that.
	pulls, _ := find(d.Fields, keyParallelPulls)
	if n, _ := pulls.Value.integer(); n > 1 && unset(keySerializePulls) && valueAt(r.files, keySerializePulls) == "" {
		d.Fields = append(d.Fields, Entry{Key: keySerializePulls, Value: "false", Place: pulls.Place})
	}
	// From 1.32, merging drop-ins loses this list if it is empty, and then fills in its default.
	if host, _ := find(r.files, keyEnforce); host.Value == emptyList && unset(keyEnforce) && !r.merged && len(d.Fields) > 0 {
		d.Fields = append(d.Fields, host)
	}
}
