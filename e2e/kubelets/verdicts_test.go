//go:build e2e && e2e_all

package kubelets_test

import (
	"flag"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/e2e/local"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/kubelet/kubelettest"
)

var reuse = flag.Bool("reuse", false, "start no kubelet for a case that has a verdict")

// TestVerdicts generates internal/kubelet/testdata/verdicts.txt, and compares each verdict with nodeboot's.
func TestVerdicts(t *testing.T) {
	versions := []kubelet.Version{21, 30, 34}
	r := run{node: boot(t, withBinary...), known: map[kubelettest.Case]string{}}
	for _, c := range kubelettest.Parse(local.Read(t, "../../internal/kubelet/testdata/verdicts.txt")) {
		if exit := c.Exit; *reuse {
			c.Exit = ""
			r.known[c] = exit
		}
	}
	for _, v := range versions {
		var harmless []kubelettest.Case
		for _, c := range cases(t, v) {
			if f := c.Foresee(); len(f.Refused) > 0 || f.Missing || r.known[c] != "" || dependsOnMachine.MatchString(c.Config) {
				r.try(t, c)
			} else {
				harmless = append(harmless, c)
			}
		}
		for _, batch := range pack(harmless) {
			r.try(t, batch...)
		}
	}
	// These are at the versions where a rule begins or ends.
	for _, c := range kubelettest.Parse(local.Read(t, "testdata/versions.txt")) {
		r.try(t, c)
	}
	if *update { // the kubelet's reasons vary from run to run, so the file is not compared
		slices.Sort(r.lines)
		record(t, "testdata/verdicts.txt", strings.Join(r.lines, ""))
	}
}

// dependsOnMachine matches the cases that are likely to exit for a reason that nodeboot cannot know.
var dependsOnMachine = regexp.MustCompile(`^(cgroupRoot|\w+Endpoint|reservedSystemCPUs): ("1"|/)|mode: Webhook|webhook: .enabled: true|^healthzPort: 2|^systemReserved: .cpu: "1"`)

type run struct {
	node
	known map[kubelettest.Case]string
	lines []string
}

// try starts one kubelet with all the cases. If it exits, the halves are tried, to find the smallest case that does.
func (r *run) try(t *testing.T, batch ...kubelettest.Case) (runs bool) {
	c := merge(batch)
	if exit, ok := r.known[c]; ok {
		c.Exit = exit
	} else if log, runs := r.start(t, c, ":"); !runs {
		c.Exit = reason(log)
	}
	t.Log(c)
	if half := len(batch) / 2; c.Exit != "" && half > 0 {
		if first, second := r.try(t, batch[:half]...), r.try(t, batch[half:]...); !first || !second {
			return false
		}
	}
	if err := c.Compare(); err != nil {
		t.Error(err)
	}
	r.lines = append(r.lines, c.String())
	return c.Exit == ""
}

func merge(batch []kubelettest.Case) kubelettest.Case {
	var configs, args []string
	for _, c := range batch {
		if args = append(args, strings.Fields(c.Args)...); c.Config != "" {
			configs = append(configs, c.Config)
		}
	}
	return kubelettest.Case{Version: batch[0].Version, Config: strings.Join(configs, ", "), Args: strings.Join(args, " ")}
}

// pack groups cases that nodeboot takes together, since a kubelet that runs is slow to say so.
func pack(cases []kubelettest.Case) (batches [][]kubelettest.Case) {
	for _, c := range cases {
		i := slices.IndexFunc(batches, func(batch []kubelettest.Case) bool {
			together := merge(append(slices.Clip(batch), c))
			ours, theirs := topKeys(c), topKeys(merge(batch))
			return !slices.ContainsFunc(ours, func(key string) bool { return slices.Contains(theirs, key) }) && len(together.Foresee().Refused) == 0
		})
		if i < 0 {
			i, batches = len(batches), append(batches, nil)
		}
		batches[i] = append(batches[i], c)
	}
	return batches
}

func topKeys(c kubelettest.Case) (keys []string) {
	entries, _ := c.Entries()
	for _, e := range entries {
		key, _, _ := strings.Cut(e.Key, ".")
		keys = append(keys, key)
	}
	return keys
}

// cases returns values for every field, and the combinations in testdata. It leaves out what has the wrong type or
// needs another version, which e2e/flags covers.
func cases(t *testing.T, v kubelet.Version) (all []kubelettest.Case) {
	tried := map[string]bool{}
	for _, config := range fieldValues("", kubelet.ConfigShape()) {
		c := kubelettest.Case{Version: v, Config: config}
		if refused := c.Foresee().Refused; len(refused) > 0 { // each of these takes a start, so one of a kind will do
			kind := strings.Fields(refused[0].Message)[0] + refused[0].Fix
			if tried[kind] {
				continue
			}
			tried[kind] = true
		}
		all = append(all, c)
	}
	for line := range strings.Lines(local.Read(t, "testdata/combinations.txt")) {
		if config, args, _ := strings.Cut(line, "|"); strings.TrimSpace(line) != "" && line[0] != '#' {
			all = append(all, kubelettest.Case{Version: v, Config: strings.TrimSpace(config), Args: strings.TrimSpace(args)})
		}
	}
	return slices.DeleteFunc(all, func(c kubelettest.Case) bool {
		entries, report := c.Entries()
		return report.Failed() || slices.ContainsFunc(entries, func(e kubelet.Entry) bool { return e.Arg.Name == "" && kubelet.FieldSince(e.Key) > v })
	})
}

// fieldValues returns "name: value" for each value to try in each field of a struct.
func fieldValues(prefix string, parent *kubelet.Shape) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(parent.Fields)) {
		for _, value := range values(prefix+name, parent.Fields[name]) {
			pairs = append(pairs, name+": "+value)
		}
	}
	return pairs
}

func values(key string, s *kubelet.Shape) (all []string) {
	around := func(before string, inner []string, after string) []string {
		for _, value := range inner {
			all = append(all, before+value+after)
		}
		return all
	}
	switch s.Kind {
	case kubelet.KindStruct:
		return around("{", fieldValues(key+".", s), "}")
	case kubelet.KindList:
		return append(around("[", values(key, s.Elem), "]"), "[]")
	case kubelet.KindMap:
		return append(around("{"+append(kubelet.MapKeys(key), "x")[0]+": ", values(key+".x", s.Elem), "}"), "{}")
	case kubelet.KindString:
		if choices := kubelet.Choices(key); choices != nil {
			return choices
		}
		return []string{`""`, `"1"`, "/missing/" + key}
	}
	return map[kubelet.Kind][]string{
		kubelet.KindBool: {"true", "false"}, kubelet.KindInt: {"-2", "0", "2", "65536"}, kubelet.KindFloat: {"0", "0.5", "1", "1.5"},
		kubelet.KindDuration: {"-1s", "0s", "2s", "1h"}, kubelet.KindDurationOrNanos: {"-1000", "1000000000"}, kubelet.KindQuantity: {`"0"`, "1Ki"},
	}[s.Kind]
}
