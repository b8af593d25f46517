package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/nodeboot/nodeboot/internal/containerd/containerdtest"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

func emptyNode(t *testing.T) *fake.Node {
	t.Helper()
	node := fake.New(t)
	node.Write("/etc/containerd/config.toml", fmt.Sprintf("[grpc]\naddress = %q\n", fake.Socket))
	return node
}

func busyNode(t *testing.T) *fake.Node {
	t.Helper()
	node := emptyNode(t)
	add := func(pod string, inherits rlimit.Limit, p fake.Process) {
		node.AddPod(fake.Pod{Name: pod, Inherits: inherits, Containers: []fake.Container{{Name: "main", Processes: []fake.Process{p}}}})
	}
	add("api", rlimit.Systemd(), fake.Process{Command: "api", Open: 1100, NoFile: rlimit.Limit{Soft: 524287, Hard: 524288}})
	add("db-0", rlimit.High(), fake.Process{Command: "mysqld", Open: 900})
	add("db-1", rlimit.High(), fake.Process{Command: "mysqld", Open: 2000})
	add("logs", rlimit.Limit{Soft: 64, Hard: 64}, fake.Process{Command: "tail", UID: 1000, Open: 58, Watches: []int{7000, 5}})
	return node
}

func runLimits(t *testing.T, node *fake.Node, format string, check *rlimit.Limit) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	err = (&app{out: &out, errOut: &errOut, format: format}).limits(t.Context(), node.Root, check)
	return out.String(), errOut.String(), err
}

func TestLimitsShowsTheFullestFirst(t *testing.T) {
	stdout, stderr, err := runLimits(t, busyNode(t), formatText, nil)
	require.NoError(t, err, "a full container is no failure unless a check was asked for")
	assert.Equal(t, `CONTAINER          OPEN  SOFT     HARD     USE  INOTIFY  WATCHES  PROCESS
default/logs/main  60    64       64       94%  2        7005     tail[9]
default/api/main   1100  524287   524288   0%   0        0        api[3], changed its limit from 1024:524288
default/db-1/main  2000  1048576  1048576  0%   0        0        mysqld[7]
default/db-0/main  900   1048576  1048576  0%   0        0        mysqld[5]

USER  INOTIFY   WATCHES
1000  2 of 128  7005 of 8192
`, stdout)
	assert.Contains(t, stderr, "warning: user 1000 has 7005 of 8192 inotify watches")
	assert.NotContains(t, stderr, "instances")
}

func TestCheckNamesWhatWouldNotFit(t *testing.T) {
	stdout, _, err := runLimits(t, busyNode(t), formatText, new(rlimit.Systemd()))
	assert.Equal(t, exitFailure, err)
	assert.Equal(t, `With nofile 1024:524288, 2 of 4 containers would use over 80% of their limit:

CONTAINER          OPEN  WOULD GET  USE   PROCESS
default/db-1/main  2000  1024       195%  mysqld[7]
default/db-0/main  900   1024       88%   mysqld[5]

To give them a limit of their own, add this to each pod's template:

# default/db-1, default/db-0
metadata:
  annotations:
    ulimits.nri.containerd.io/container.main: |
      - type: RLIMIT_NOFILE
        soft: 1048576
        hard: 1048576

NRI is off, so ulimit annotations have no effect. In containerd's config.toml, set disable = false
under [plugins."io.containerd.nri.v1.nri"], and install NRI's ulimit-adjuster plugin.
This is a snapshot of one node. Check again at peak load, and on the pool's other nodes.
`, stdout)
}

func TestCheckPassesWhereAllFit(t *testing.T) {
	stdout, _, err := runLimits(t, busyNode(t), formatText, &rlimit.Limit{Soft: 4096, Hard: 4096})
	require.NoError(t, err)
	assert.Contains(t, stdout, "Every container would fit in nofile 4096:4096. The fullest, default/db-1/main, would use 49%.")

	stdout, _, err = runLimits(t, emptyNode(t), formatText, new(rlimit.Systemd()))
	require.NoError(t, err)
	assert.Contains(t, stdout, "No containers are running.")
}

func TestCheckAsJSONSuggestsMoreForALimitThatIsTightAlready(t *testing.T) {
	node := emptyNode(t)
	node.AddPod(fake.Pod{Name: "db", Inherits: rlimit.Systemd(), Containers: []fake.Container{
		{Name: "main", Processes: []fake.Process{{Command: "mysqld", Open: 1000}}},
		{Name: "in-a-vm"},
	}})
	stdout, stderr, err := runLimits(t, node, formatJSON, new(rlimit.Systemd()))
	assert.Equal(t, exitFailure, err)
	assert.Contains(t, stderr, "note: default/db/in-a-vm: ")
	assert.JSONEq(t, `{
		"ok": false, "nri": "off",
		"containers": [{
			"namespace": "default", "pod": "db", "container": "main", "pid": 3, "command": "mysqld", "annotated": false,
			"nofile": {"soft": 1024, "hard": 524288, "open": 1000},
			"given": {"nofile": {"soft": 1024, "hard": 524288}, "stack": {"soft": 8388608, "hard": 18446744073709551615}},
			"inotify": {"instances": 0, "watches": 0},
			"check": {"fits": false, "limit": 1024, "annotations": {
				"ulimits.nri.containerd.io/container.main": "- type: RLIMIT_NOFILE\n  soft: 1048576\n  hard: 1048576\n"}}
		}],
		"inotify": {"max": {"instances": 128, "watches": 8192}, "users": []},
		"problems": [{"id": "not-measured", "severity": "note", "place": "default/db/in-a-vm", "fix": "",
			"message": "it has no process on this kernel: it runs in a sandbox of its own, or has just exited"}]
	}`, stdout)
}

func TestLimitsWithoutContainerd(t *testing.T) {
	node := emptyNode(t)
	node.Remove(fake.Socket)
	stdout, stderr, err := runLimits(t, node, formatJSON, nil)
	assert.Equal(t, exitFailure, err)
	assert.Contains(t, stderr, "containerd is not running: nothing listens on "+fake.Socket)
	assert.Regexp(t, `"containers": \[\],\s+"ok": false`, stdout)
}

func TestLimitsRefusesABadLimit(t *testing.T) {
	for _, limit := range []string{"", "lots", "2048:1024"} {
		var out, errOut strings.Builder
		assert.Equal(t, 2, Main([]string{"limits", "--check-nofile", limit}, nil, &out, &errOut), limit)
		assert.Regexp(t, `^--check-nofile: .*\n  Write a whole number`, errOut.String())
	}
}
