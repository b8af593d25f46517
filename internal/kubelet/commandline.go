package kubelet

import (
	"slices"
	"strings"
)

// ParseCommandLine returns the flags among a kubelet's arguments, read as the kubelet reads them.
// Other words, such as the program's name, are passed over.
func ParseCommandLine(words []Text) []Arg {
	var args []Arg
	for i := 0; i < len(words) && words[i].Text != "--"; i++ {
		word := words[i]
		name, value, hasValue := cutFlag(word.Text)
		if !strings.HasPrefix(word.Text, "-") || name == "" {
			continue
		}
		flag, known := flagNamed(name)
		switch {
		case hasValue:
		case i+1 < len(words) && flag.syntax != asBool && (known || !strings.HasPrefix(words[i+1].Text, "-")):
			i++
			value = words[i].Text
		case !known || flag.syntax == asBool:
			value = "true"
		}
		args = append(args, Arg{Name: name, Value: value, Place: word.Place})
	}
	return args
}

// cutFlag splits a word into a flag's canonical name and its value.
func cutFlag(word string) (name, value string, hasValue bool) {
	if level, ok := strings.CutPrefix(word, "-v"); ok && level != "" && strings.Trim(level, "0123456789") == "" {
		return "v", level, true
	}
	name, value, hasValue = strings.Cut(word, "=")
	return strings.TrimLeft(strings.ReplaceAll(name, "_", "-"), "-"), value, hasValue
}

// Entries returns what the flags set, sorted by key. A flag that is unknown, or whose value does not parse,
// is kept under its own name for Check to judge.
func Entries(args []Arg) []Entry { return latest(assignments(args)) }

// assignments returns what each flag sets, in order, with the repeats of a flag that accumulates made one.
func assignments(args []Arg) []Entry {
	var all []Entry
	for at, arg := range args {
		if arg.Preset && slices.ContainsFunc(args[at+1:], func(later Arg) bool { return later.Name == arg.Name }) {
			continue
		}
		flag, _ := flagNamed(arg.Name)
		for _, e := range flag.entries(arg) {
			if flag.syntax.accumulates() {
				if i := slices.IndexFunc(all, func(earlier Entry) bool { return earlier.Key == e.Key }); i >= 0 {
					e = flag.join(all[i], e)
					all = slices.Delete(all, i, i+1)
				}
			}
			all = append(all, e)
		}
	}
	return all
}

func (f Flag) entries(arg Arg) []Entry {
	tree, ok := f.syntax.parse(arg.Value)
	switch {
	case !ok || f.Field == "":
		return []Entry{{Key: "--" + arg.Name, Value: ValueOf(arg.Value), Arg: arg, Place: arg.Place}}
	case tree == nil:
		return nil
	}
	return leaves(Entry{Key: f.Field, Arg: arg, Place: arg.Place}, tree)
}

// leaves returns e with this value, or a copy of e for each key of a map.
func leaves(e Entry, tree any) []Entry {
	pairs, _ := tree.(map[string]any)
	if len(pairs) == 0 {
		e.Value = ValueOf(tree)
		return []Entry{e}
	}
	var all []Entry
	for key, value := range pairs {
		all = append(all, Entry{Key: e.Key + "." + key, Value: ValueOf(value), Arg: e.Arg, Place: e.Place})
	}
	return latest(all)
}

func (f Flag) join(earlier, e Entry) Entry {
	separator := ","
	if f.syntax == asMemory {
		separator = ";"
	}
	e.Arg.Value = strings.Trim(earlier.Arg.Value+separator+e.Arg.Value, separator)
	if e.flagOnly() {
		e.Value = ValueOf(e.Arg.Value)
	} else if list := append(earlier.Value.list(), e.Value.list()...); len(list) > 0 {
		e.Value = ValueOf(list)
	}
	return e
}

// args returns the uses of the flag that set exactly these entries, or false if its syntax cannot say that.
func (f Flag) args(entries []Entry) ([]Arg, bool) {
	last := entries[len(entries)-1]
	tree := last.Value.tree()
	if f.Field != "" && last.Key != f.Field {
		pairs := map[string]any{}
		for _, e := range entries {
			pairs[strings.TrimPrefix(e.Key, f.Field+".")] = e.Value.tree()
		}
		tree = pairs
	}
	var args []Arg
	for _, text := range f.syntax.format(tree) {
		if strings.ContainsFunc(text, unprintable) {
			return nil, false
		}
		args = append(args, Arg{Name: f.Name, Value: text, Place: last.Place})
	}
	same := func(a, b Entry) bool { return a.Key == b.Key && a.Value == b.Value }
	return args, slices.EqualFunc(Entries(args), entries, same)
}
