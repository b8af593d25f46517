package agent_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/hosttest"
	"github.com/nodeboot/nodeboot/internal/state"
)

// faulty is a live node with a base runtime spec, on which nodeboot has applied one random document and is about to get another.
type faulty struct {
	liveNode
	pristine map[string]string
	next     string
}

// Most operations look for a file in one of the many places where systemd might have it.
var everyFault = flag.Bool("every-fault", false, "fail every search for a missing file, and not a seeded tenth of them")

const userDataFile = "/var/user-data"

func randomChange(random *rand.Rand) string {
	return fmt.Sprintf("containerd: {limits: {nofile: %d, core: %[1]d}}\nshutdown: {gracePeriod: %ds}\nkubelet: {args: ['--node-labels=n=%[2]d']}\nsysctls: {vm.swappiness: %[2]d}",
		2_000_000+random.IntN(1000), 100+random.IntN(1000))
}

func onFaultyNode(t *testing.T, seed uint64, command string, story func(faulty)) {
	onNode(t, map[string]string{
		"/proc/sys/vm/swappiness": "60", "/proc/sys/fs/nr_open": "1048576",
		"/etc/default/kubelet":        "KUBELET_EXTRA_ARGS=--healthz-port=0",
		"/etc/containerd/config.toml": "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes.runc]\nbase_runtime_spec = '/etc/spec.json'",
		"/etc/spec.json":              `{"process": {"rlimits": [{"type": "RLIMIT_CORE", "soft": 7, "hard": 7}]}}`,
	}, func(t *testing.T, n liveNode) {
		random := rand.New(rand.NewPCG(seed, 11))
		f := faulty{liveNode: n, pristine: n.Files("/etc", "/proc/sys"), next: randomChange(random)}
		require.Empty(t, errorIDs(f.run(map[bool]string{true: "boot", false: "apply"}[command == "boot"], nil)))
		f.next = randomChange(random)
		story(f)
	})
}

// run runs a command, and lets guard decide each of its file operations.
func (f faulty) run(command string, guard func(op, name string) error) agent.Outcome {
	f.Agent.Root = f.Node.Root.Guarded(guard)
	switch command {
	case "boot":
		f.Write(userDataFile, hosttest.Header+f.next)
		return f.Boot(f.t.Context(), agent.BootRequest{Source: "file:" + userDataFile, FetchTimeout: time.Second})
	case "revert":
		return f.Revert(f.t.Context(), false)
	}
	req := given("a.yaml", f.next)
	req.Force = true // there is no containerd to say what is in use
	return f.try(req)
}

// parts describes what each concern has on the node, as other programs see it.
func (f faulty) parts() map[string]string {
	parts := map[string]string{}
	files := f.Files("/etc", "/proc/sys")
	for _, path := range slices.Sorted(maps.Keys(files)) {
		part := cmp.Or(regexp.MustCompile(`logind|containerd|spec|sysctl|swappiness`).FindString(path), "kubelet")
		part = strings.Replace(part, "spec", "containerd", 1)
		// The ceiling follows the limits, in the sysctls' file.
		if !strings.Contains(path, ".nodeboot-") && !strings.HasSuffix(path, "nr_open") {
			parts[part] += path + ":\n" + regexp.MustCompile(`(# sum|fs.nr_open).*`).ReplaceAllString(files[path], "") + "\n"
		}
	}
	return parts
}

// Each file operation fails in turn, reads and stats included.
func TestAnyFailedFileOperationEndsWhollyOldOrWhollyNew(t *testing.T) {
	const seed = 11
	sample := rand.New(rand.NewPCG(seed, 1))
	for _, command := range []string{"apply", "boot", "revert"} {
		var (
			operations    []string
			before, after map[string]string
		)
		onFaultyNode(t, seed, command, func(f faulty) {
			before = f.parts()
			require.Empty(t, errorIDs(f.run(command, func(op, name string) error {
				if operations = append(operations, op+" "+name); slices.Contains([]string{"read", "stat", "lstat", "list"}, op) && !f.Has(name) {
					operations[len(operations)-1] += " (missing)"
				}
				return nil
			})))
			after = f.parts()
		})
		for part := range before {
			require.NotEqual(t, before[part], after[part], part)
		}
		for at, operation := range operations {
			if strings.HasSuffix(operation, "(missing)") && !*everyFault && sample.IntN(10) > 0 {
				continue
			}
			t.Run(command+" "+operation, func(t *testing.T) {
				t.Parallel()
				onFaultyNode(t, seed, command, func(f faulty) { f.failOnce(command, at, before, after) })
			})
		}
	}
}

func (f faulty) failOnce(command string, at int, before, after map[string]string) {
	t, count := f.t, -1
	outcome := f.run(command, func(string, string) error {
		if count++; count == at {
			return syscall.EIO
		}
		return nil
	})
	switch now := f.parts(); {
	case command == "boot":
		for part := range now {
			assert.Contains(t, []string{before[part], after[part]}, now[part], part)
		}
		assert.True(t, outcome.Problems.Failed() || maps.Equal(now, after), "what is lost is reported")
	case outcome.Kept:
		assert.Equal(t, after, now, "%v", outcome.Problems)
	default:
		assert.Equal(t, before, now, "%v", outcome.Problems)
		assert.True(t, outcome.Problems.Failed())
	}
	if command != "revert" || outcome.Problems.Failed() {
		require.Empty(t, errorIDs(f.run("revert", nil)))
	}
	left := f.Files("/etc", "/proc/sys")
	delete(left, agent.SetAside)
	assert.Equal(t, f.pristine, left)
	assert.False(t, f.Has(state.Dir))
}
