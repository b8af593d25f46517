//go:build e2e && e2e_all

package kubelets_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/e2e/local"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/kubelet/kubelettest"
)

var withBinary = []kubelet.Version{21, 22, 23, 24, 25, 29, 30, 31, 32, 33, 34}

// states holds each gate's letter, as internal/kubelet/gates.go explains them.
type states map[string]string

// TestGateTable generates internal/kubelet/gates.txt.
func TestGateTable(t *testing.T) {
	names, facts := upstreamGates(t)
	n := boot(t, withBinary...)
	seen := map[kubelet.Version]states{}
	for _, v := range withBinary {
		seen[v] = n.shownGates(t, v)
		maps.Copy(names, seen[v])
	}
	var earlier states
	for _, v := range withBinary {
		n.askForGates(t, v, seen[v], earlier, names)
		earlier = seen[v]
	}
	names["*"] = ""
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if changes := history(name, seen, facts); changes != "" {
			table.WriteString(name + changes + "\n")
		}
	}
	record(t, "gates.txt", table.String())
}

func upstreamGates(t *testing.T) (names states, facts map[string]states) {
	names, facts = states{}, map[string]states{}
	for line := range strings.Lines(local.Read(t, "testdata/upstream-gates.txt")) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		minor, state, _ := strings.Cut(words[0], ":")
		if facts["1."+minor] == nil {
			facts["1."+minor] = states{}
		}
		for _, name := range words[1:] {
			names[name], facts["1."+minor][name] = "", state
		}
	}
	return names, facts
}

var (
	inHelp    = regexp.MustCompile(`(\w+)=true\|false \(([AB])\w+ - default=(\w+)`)
	inMetrics = regexp.MustCompile(`kubernetes_feature_enabled\{name="(\w+)".*\} (\d)`)
	unknown   = regexp.MustCompile(`unrecognized feature gate: (\w+)`)
	locked    = regexp.MustCompile(`cannot set feature gate (\w+) to \w+, feature is locked to (\w)`)
)

var lockedTo = map[string]string{"T": "=true", "F": "=false"}

// shownGates reads --help, which leaves out stable and deprecated gates, and the metrics, which have all from 1.26 on.
func (n node) shownGates(t *testing.T, v kubelet.Version) states {
	shown := states{}
	if v >= 26 {
		metrics, runs := n.start(t, kubelettest.Case{Version: v}, "curl -ksS https://127.0.0.1:10250/metrics")
		require.True(t, runs, metrics)
		for _, match := range inMetrics.FindAllStringSubmatch(metrics, -1) {
			shown[match[1]] = map[string]string{"0": "g", "1": "G"}[match[2]]
		}
		require.NotEmpty(t, shown)
	}
	for _, match := range inHelp.FindAllStringSubmatch(n.Sh("/opt/kubelets/"+v.String()+" --help"), -1) {
		if shown[match[1]] = match[2]; match[3] == "false" {
			shown[match[1]] = strings.ToLower(match[2])
		}
	}
	return shown
}

// askForGates sets every gate that the kubelet may have, to find those that it lacks or has locked.
// A start may name only one, so it is repeated without that. A missing --config ends it once the gates have passed.
func (n node) askForGates(t *testing.T, v kubelet.Version, gates, earlier, names states) {
	program := []byte(local.Read(t, guest.Kubelet(t, v.String())))
	for name := range names {
		if v < 26 && gates[name] == "" && bytes.Contains(program, []byte(name)) {
			gates[name] = "G"
		}
		if gates[name] != "" && lockedTo[earlier[name]] != "" { // no lock is lifted, which saves most of the starts
			gates[name] = earlier[name]
		}
	}
	for _, value := range []string{"=false", "=true"} {
		for settled := false; !settled; {
			var pairs []string
			for name, state := range gates {
				pairs = append(pairs, name+cmp.Or(lockedTo[state], value))
			}
			output := n.Run(fmt.Sprintf("/opt/kubelets/%v --config=/missing --feature-gates=%s 2>&1", v, strings.Join(pairs, ","))).Stdout
			absent, fixed := unknown.FindAllStringSubmatch(output, -1), locked.FindAllStringSubmatch(output, -1)
			for _, match := range absent {
				delete(gates, match[1])
			}
			for _, match := range fixed {
				gates[match[1]] = strings.ToUpper(match[2])
			}
			if settled = len(absent)+len(fixed) == 0; settled {
				require.Contains(t, output, "/missing")
			}
		}
	}
	t.Logf("kubelet %v has %d gates", v, len(gates))
}

// history returns a gate's changes. Where there is no binary and no fact, it assumes what refuses the least.
func history(name string, seen map[kubelet.Version]states, facts map[string]states) (changes string) {
	last := ""
	for v := kubelet.Oldest; v <= kubelet.Newest; v++ {
		state := cmp.Or(facts[v.String()][name], last)
		next, _ := slices.BinarySearch(withBinary, v)
		switch {
		case seen[v] != nil:
			state = cmp.Or(seen[v][name], "-")
		case name == "*":
			state = "x"
		case facts[v.String()][name] == "" && seen[v-1] != nil && last == "-" && next < len(withBinary) && seen[withBinary[next]][name] != "":
			state = "?"
		}
		if state != last && (last != "" || state != "-" || name == "*") {
			changes += fmt.Sprintf(" %d:%s", v, state)
		}
		last = state
	}
	return changes
}
