package kubelet

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

func texts(source string, items ...string) []Text {
	var all []Text
	for i, item := range items {
		all = append(all, Text{Text: item, Place: diag.Place{Source: source, Line: i + 1}})
	}
	return all
}

func decode(t *testing.T, text string) ([]Entry, diag.Report) {
	t.Helper()
	root, err := yamltree.Parse([]byte(text), 0)
	require.NoError(t, err)
	var report diag.Report
	f := yamltree.Top(root, "node.yaml", &report)
	f.Key = "kubelet.config"
	entries := Decode(f)
	return entries, report
}

// wanted returns what a user asks for with this kubelet.config and these kubelet.args.
func wanted(t *testing.T, config, args string) []Entry {
	t.Helper()
	fields, report := decode(t, config)
	require.Empty(t, report)
	flags, report := DecodeArgs(texts("node.yaml", args))
	require.Empty(t, report)
	return append(fields, flags...)
}

func hostArgs(line string) []Arg { return ParseCommandLine(texts("unit", strings.Fields(line)...)) }

func hostFile(t *testing.T, path, text string) *File {
	t.Helper()
	file, err := ParseFile(path, []byte(text))
	require.NoError(t, err)
	return &file
}

// host describes a Setup in a table row. With no main, it has no --config.
type host struct {
	version Version
	main    string
	dropIns []string
	args    string
}

func (h host) setup(t *testing.T) Setup {
	t.Helper()
	s := Setup{Version: h.version, Args: hostArgs(h.args)}
	if h.main != "" {
		s.Main = hostFile(t, "/var/lib/kubelet/config.yaml", h.main)
	}
	for i, text := range h.dropIns {
		s.DropIns = append(s.DropIns, *hostFile(t, "/d/"+string(rune('a'+i))+".conf", text))
	}
	return s
}

// show writes entries on one line, as key=JSON.
func show(entries []Entry) string {
	var parts []string
	for _, e := range entries {
		parts = append(parts, e.Key+"="+string(e.Value))
	}
	return strings.Join(parts, " ")
}

func showArgs(args []Arg) string {
	var parts []string
	for _, arg := range args {
		parts = append(parts, arg.String())
	}
	return strings.Join(parts, " ")
}

// assertProblems wants one problem for each pattern, in order, and a fix with each.
func assertProblems(t *testing.T, report diag.Report, patterns ...string) {
	t.Helper()
	require.Len(t, report, len(patterns), "%v", report)
	for i, p := range report {
		assert.Regexp(t, "(?s)"+patterns[i], p.Error())
		assert.NotEmpty(t, p.Fix, p.Message)
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// sampleValue returns a value that a user could give the flag, zeros and relative paths included.
func sampleValue(r *rand.Rand, f Flag) string {
	if choices := Choices(f.Field); choices != nil {
		return pick(r, choices...)
	}
	switch f.Field {
	case "containerLogMaxSize":
		return pick(r, "10Mi", "1G")
	case "evictionSoftGracePeriod":
		return pick(r, "memory.available=2m", "nodefs.available=90s")
	case "evictionMinimumReclaim":
		return pick(r, "memory.available=1Gi", "nodefs.available=1%")
	}
	return pick(r, map[syntax][]string{
		asString: {"", "/etc/a", "b", "yes"}, asBool: {"true", "false"},
		asInt32: {"0", "7", "-5"}, asInt64: {"0", "4294967296", "-5"}, asUint64: {"3"}, asLevel: {"0", "4"},
		asFloat: {"0.5"}, asDuration: {"0", "90s", "1h"}, asQuantity: {"1024Ki"}, asIP: {"10.0.0.1", "::1"},
		asList: {"", "a", "b,c"}, asPairs: {"", "cpu=1", "memory=1Gi", "cpu=2,pid=100"}, asOnePair: {"a=true", "b=1"},
		asThresholds: {"", "memory.available<1Gi", "nodefs.available<5%"}, asGates: {"A=true", "A=false,B=true"},
		asHeaders: {"A:1", "A:2,B:3"}, asTaints: {"", "a=b:NoSchedule,c:NoExecute"},
		asMemory: {"0:memory=1Gi", "1:memory=1Gi;2:hugepages-1Gi=2Gi"}, asLabels: {"a=b", "c=d,e="}, asModules: {"a=1"},
	}[f.syntax]...)
}
