package criconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// File is one config.toml, or a part of one, as it is written.
type File struct {
	Version int // 0 if it names none
	Imports []string
	written Config
	plugins []string // that it has a table for, even an empty one
}

// Parse reads a file whose first line is at that place. Its error is a diag.Problem that quotes no value.
func Parse(text string, first diag.Place) (File, error) {
	var tree map[string]any
	if err := toml.Unmarshal([]byte(text), &tree); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			row, _ := syntax.Position()
			first.Line += row - 1
		}
		return File{}, diag.Newf(diag.Invalid, "toml", first, "not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	f, lines := File{written: Config{}}, linesOf(text)
	var flatten func(Key, map[string]any) bool
	flatten = func(table Key, values map[string]any) bool {
		for name, data := range values {
			key := table.At(name)
			if table == plugins {
				f.plugins = append(f.plugins, name)
			}
			switch inner, isTable := data.(map[string]any); {
			case name == "" || strings.ContainsFunc(name, unicode.IsControl), isTable && !flatten(key, inner):
				return false
			case !isTable:
				f.written[key.usualCase()] = Value{data, diag.Place{Source: first.Source, Line: first.Line + lines.of(key)}}
			}
		}
		return true
	}
	if !flatten("", tree) {
		return File{}, diag.Newf(diag.Invalid, "toml", first, "a name in it is empty, or has a control character")
	}
	version, isNumber := f.written["version"].Data.(int64)
	if given, ok := f.written["version"]; ok && (!isNumber || version < 1 || version > Newest) {
		return File{}, diag.Newf(diag.Invalid, "toml", given.Place, "nodeboot knows the versions 1 to %d of config.toml", Newest)
	}
	f.Version, f.Imports = int(version), f.written.List("imports")
	delete(f.written, "version")
	delete(f.written, "imports")
	return f, nil
}

// lines holds how far below the first line each key and table is.
type lines map[Key]int

func linesOf(text string) lines {
	var (
		parser unstable.Parser
		table  Key
		found  = lines{}
		line   int
		offset uint32
	)
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node, key := parser.Expression(), table
		if node.Kind != unstable.KeyValue {
			key = ""
		}
		for names := node.Key(); names.Next(); {
			name := names.Node()
			line += strings.Count(text[offset:name.Raw.Offset], "\n")
			key, offset = key.At(string(name.Data)), name.Raw.Offset
		}
		if found[key] = line; node.Kind != unstable.KeyValue {
			table = key
		}
	}
	return found
}

// of gives a key in an inline table the line of that table.
func (l lines) of(key Key) int {
	for ; key != ""; key, _ = key.Table() {
		if line, ok := l[key]; ok {
			return line
		}
	}
	return 0
}

// Loaded is what a daemon makes of its files.
type Loaded struct {
	Config
	Version int // the newest of the files', and at least 2
	// Ignored is a setting that has no effect only because its file lacks a version line.
	Ignored diag.Place
}

// Load merges a root file and its imports as containerd does. isVersion2 is asked only where the answer matters.
//
// containerd 2 merges key by key. Before it, a file that names a plugin replaces that plugin's table whole.
// Where containerd 2 would lose settings among files of different versions, Load keeps them.
func Load(files []File, isVersion2 func() bool) Loaded {
	l, rootVersion := Loaded{Config: Config{}, Version: 2}, max(files[0].Version, 1)
	for i, f := range files {
		version := cmp.Or(f.Version, rootVersion)
		isOld := func() bool { return rootVersion < 3 && !isVersion2() }
		if version > l.Version && !isOld() {
			l.Version = version
		}
		for _, name := range f.plugins {
			if table := plugins.At(longName(name)); i > 0 && isOld() && !table.In(runtime) && !table.In(images) {
				maps.DeleteFunc(l.Config, func(key Key, _ Value) bool { return key.In(table) || table == server && key.IsCRI() })
			}
		}
		for _, key := range f.written.Keys() {
			switch value := f.written[key]; {
			case version == 1 && key.In(plugins) && strings.HasPrefix(string(key), string(plugins.At("io.containerd."))) && (key.IsCRI() || isOld()):
				l.Ignored = cmp.Or(l.Ignored, value.Place)
			case (key.In(runtime) || key.In(images)) && isOld():
			case key == DisabledPlugins || key == "required_plugins": // these lists only grow
				l.Config[key] = Value{listOf(append(l.List(key), longNames(f.written.List(key))...)), value.Place}
			default:
				l.Config[key.canonical(version)] = value
			}
		}
	}
	return l
}

// Render writes the configuration for a version. It names no table that has no value of its own,
// so that the text can follow a file that has the enclosing tables already.
func (c Config) Render(version int) string {
	tables := map[Key]map[string]any{}
	for _, key := range c.Keys() {
		table, name := key.Spelt(version).Table()
		if tables[table] == nil {
			tables[table] = map[string]any{}
		}
		tables[table][name] = c[key].Data
	}
	var text strings.Builder
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		if table != "" {
			fmt.Fprintf(&text, "\n[%s]\n", table)
		}
		text.WriteString(marshal(tables[table]))
	}
	return text.String()
}

// File is Render with the version line.
func (c Config) File(version int) string {
	return fmt.Sprintf("version = %d\n%s", version, c.Render(version))
}

func marshal(values any) string {
	var text strings.Builder
	if err := toml.NewEncoder(&text).SetTablesInline(true).Encode(values); err != nil {
		panic(err) // it holds only what the same library has decoded
	}
	return text.String()
}
