package criconfig

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

	"github.com/nodeboot/nodeboot/internal/diag"
)

//go:embed keys.txt
var keysText string

// known is a key that containerd has. A name of "*" in it stands for any.
type known struct {
	key            Key
	kind           string
	added, removed bool // in containerd 2
}

var knownKeys = sync.OnceValue(func() (all []known) {
	for line := range strings.Lines(keysText) {
		words := strings.Fields(line)
		if words[0] == "#" {
			continue
		}
		path := strings.Split(words[0], ".")
		table := map[string]Key{"server": server, "images": images, "runtime": runtime}[path[0]]
		for _, word := range words[2:] {
			name, added := strings.CutSuffix(word, "+2")
			name, removed := strings.CutSuffix(name, "-2")
			all = append(all, known{table.At(append(slices.Clip(path[1:]), name)...), words[1], added, removed})
		}
	}
	return all
})

func (k Key) lookUp() (known, bool) {
	names := k.Names()
	for _, candidate := range knownKeys() {
		pattern := candidate.key.Names()
		fits := len(names) == len(pattern) || candidate.kind == "table" && len(names) > len(pattern)
		if fits && matches(pattern, names[:len(pattern)]) {
			return candidate, true
		}
	}
	return known{}, false
}

func (k Key) isTable() bool {
	names := k.Names()
	return slices.ContainsFunc(knownKeys(), func(candidate known) bool {
		pattern := candidate.key.Names()
		return (len(names) < len(pattern) || len(names) == len(pattern) && candidate.kind == "table") && matches(pattern[:len(names)], names)
	})
}

func matches(pattern, names []string) bool {
	return slices.EqualFunc(pattern, names, func(want, got string) bool { return want == "*" || want == got })
}

func isSlipFor(typed string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return typed != name && levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)) <= 2
	})
}

// NeedsVersion2 reports whether only containerd 2 has the key.
func (k Key) NeedsVersion2() bool {
	about, _ := k.lookUp()
	return about.added || k.Spelt(2).In(images)
}

// GoneInVersion2 reports whether containerd 2 would ignore a value that says something.
func (c Config) GoneInVersion2(key Key) bool {
	about, _ := key.lookUp()
	return about.removed && !slices.Contains([]string{"", "false", "0", "[]", "podsandbox"}, fmt.Sprint(c[key].Data))
}

// Fragment returns the settings of a file that a user wrote, without those that containerd would ignore or fail on.
// A file with no version line has the version that its tables show.
func (f File) Fragment() (Config, diag.Report) {
	version := f.Version
	switch has := func(table Key) bool { return slices.Contains(f.plugins, table.Names()[1]) }; {
	case version != 0:
	case has(runtime) || has(images):
		version = 3
	case slices.Contains(f.plugins, "cri"):
		version = 1
	default:
		version = 2
	}
	var problems diag.Report
	sound := Config{}
	for _, written := range f.written.Keys() {
		key, value := written.canonical(version), f.written[written]
		problem := check(written, key, value, version)
		if problem != nil {
			problems.Add(*problem)
		}
		if problem == nil || problem.Severity < diag.Failure {
			sound[key] = value
		}
	}
	if disabled, ok := sound[DisabledPlugins]; ok {
		sound[DisabledPlugins] = Value{listOf(longNames(sound.List(DisabledPlugins))), disabled.Place}
	}
	slices.SortStableFunc(problems, func(a, b diag.Problem) int { return a.Place.Line - b.Place.Line })
	return sound, problems
}

func check(written, key Key, value Value, version int) *diag.Problem {
	invalid := func(cause, fix string, args ...any) *diag.Problem {
		return new(diag.Newf(diag.Invalid, "containerd-key", value.Place, "%s %s", written, cause).Fixf(fix, args...))
	}
	about, isKnown := key.lookUp()
	// A runtime's options are its shim's to name, but none has the CRI plugin's own keys.
	if _, name := key.Table(); about.kind == "table" && key.In(Runtimes) && strings.Contains(name, "_") {
		meant, _ := probablyMeant(key)
		_, meantName := meant.Table()
		isKnown = meantName != name && meant != SandboxImage
	}
	switch names := key.Names(); {
	case key.In(plugins) && !key.IsCRI():
		if len(names) < 3 || !regexp.MustCompile(`^[a-z0-9.-]+\.v\d\.[\w.-]+$`).MatchString(names[1]) || regexp.MustCompile(`\bcri\b`).MatchString(names[1]) {
			return invalid("is in no plugin that containerd has", "Write the plugin's whole name in quotes, as in [%s].", runtime.Spelt(version))
		}
	case key == runtime.At("systemd_cgroup") && value.Data == true:
		return invalid("keeps the CRI plugin from loading", "Write %s = true.", SystemdCgroup(Runc).Spelt(version))
	case isKnown && version > 1 && key.Spelt(version) != written && !key.NeedsVersion2():
		return invalid(fmt.Sprintf("is not read in version %d", version), "Write %s.", key.Spelt(version))
	case key.isTable():
		return invalid("is a table, and not a value", "Put its keys below the line [%s].", written)
	case about.kind == "table" && key.In(Runtimes) && isSlipFor(names[len(names)-1], "SystemdCgroup", "BinaryName"):
		return invalid("is not an option of runc", "Did you mean SystemdCgroup or BinaryName?")
	case isKnown && !isOfKind(value.Data, about.kind):
		return invalid("has the wrong type", "Give it %s.", map[string]string{
			"bool": "true or false", "int": "a whole number", "string": "text in quotes", "list": "a list in brackets",
		}[about.kind])
	case key == DisabledPlugins && slices.ContainsFunc(Config{key: value}.List(key), func(name string) bool { return strings.Count(longName(name), ".") < 3 }):
		return invalid("names a plugin in a way that containerd does not start with", "Write each whole name, as in \"io.containerd.snapshotter.v1.zfs\".")
	case !isKnown:
		if meant, ok := probablyMeant(key); ok {
			return invalid(fmt.Sprintf("is an unknown key in version %d of config.toml", max(version, 2)), "Did you mean %s?", meant.Spelt(version))
		}
		return new(diag.Newf(diag.Warning, "containerd-key", value.Place, "%s is not a key that nodeboot knows, and is passed on as it is", written).
			Fixf("Check it against containerd's manual: containerd ignores a key that it does not know."))
	}
	return nil
}

func isOfKind(data any, kind string) bool {
	switch data.(type) {
	case bool:
		return kind == "bool" || kind == "table"
	case int64:
		return kind == "int" || kind == "table"
	case string:
		return kind == "string" || kind == "table"
	case []any:
		return kind == "list" || kind == "table"
	}
	return kind == "table"
}

// probablyMeant finds a key of that name in another table, or one of a similar name.
func probablyMeant(typed Key) (Key, bool) {
	byName := map[string]Key{"sandbox_image": SandboxImage, "sandbox_mode": Runtimes.At("NAME", "sandboxer")}
	for _, candidate := range slices.Backward(knownKeys()) {
		if _, name := candidate.key.Table(); !candidate.removed && name != "*" {
			byName[name] = Key(strings.ReplaceAll(string(candidate.key), "*", "NAME"))
		}
	}
	_, name := typed.Table()
	if near := diag.Closest(name, slices.Collect(maps.Keys(byName))); strings.EqualFold(name, near) || near != "" && isSlipFor(name, near) {
		return byName[near], true
	}
	return "", false
}
