package pod

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

// fakeHost is a tree, and a systemd whose service has done its work by the time that Spawn returns.
type fakeHost struct {
	root   rootfs.Root
	spawns int
	// busy is what systemd answers first: an error, or else that the service is active.
	busy []error
	// inert means that the service ends without doing anything.
	inert bool
}

func newHost(t *testing.T) *fakeHost {
	root, err := rootfs.Open(t.TempDir())
	require.NoError(t, err)
	return &fakeHost{root: root}
}

func (h *fakeHost) Spawn(ctx context.Context, _, _ string, argv []string) error {
	if len(h.busy) > 0 {
		return errors.New("the unit already exists")
	}
	if h.spawns++; h.inert {
		return nil
	}
	return Pod{UID: argv[len(argv)-1], Host: h.root, Log: io.Discard}.Apply(ctx)
}

func (h *fakeHost) Unit(context.Context, string) (systemd.Unit, error) {
	if len(h.busy) == 0 {
		return systemd.Unit{ActiveState: "inactive"}, nil
	}
	err := h.busy[0]
	h.busy = h.busy[1:]
	return systemd.Unit{ActiveState: "active"}, err
}

// start is one start of a pod's container. It returns the container's log.
func (h *fakeHost) start(t *testing.T, uid, script string) (string, error) {
	var log strings.Builder
	err := Pod{UID: uid, Host: h.root, Log: &log}.Deliver(t.Context(), h, Payload{
		Program:   []byte("#!/bin/sh\n" + script),
		Documents: map[string][]byte{"b.yaml": []byte("second\n"), "-a.yaml": []byte("first\n")},
	})
	return log.String(), err
}

func (h *fakeHost) ready(t *testing.T, uid string) error {
	return Pod{UID: uid, Host: h.root, Log: io.Discard}.Ready(t.Context())
}

func verifySays(checks string) string {
	return `[ $1 = apply ] || { echo '{"checks": [` + checks + `]}'; exit 1; }`
}

func TestReadyNeedsItsOwnApplyAndVerify(t *testing.T) {
	for _, tt := range []struct{ name, script, want string }{
		{name: "both pass", script: "true"},
		{name: "an undone change", script: `[ $1 = verify ]`, want: "apply failed with exit status 1"},
		{name: "a killed apply", script: `[ $1 = verify ] || kill -9 $$`, want: "apply failed"},
		{name: "waits for a reboot", script: verifySays(`{"status": "pending", "fix": "reboot, or"}, {"status": "warn"}`)},
		{name: "waits for more", script: verifySays(`{"status": "pending", "fix": "reboot"}, {"status": "pending", "fix": "join"}`), want: "verify: exit status 1"},
		{name: "drift", script: `[ $1 = apply ]`, want: "verify: exit status 1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := newHost(t)
			_, err := h.start(t, "1", tt.script)
			require.NoError(t, err)
			if tt.want == "" {
				require.NoError(t, h.ready(t, "1"))
			} else {
				require.ErrorContains(t, h.ready(t, "1"), tt.want)
			}
			require.ErrorContains(t, h.ready(t, "2"), "has not finished")
		})
	}
}

func TestApplyGetsTheDocumentsAndLeavesNone(t *testing.T) {
	h := newHost(t)
	log, err := h.start(t, "1", `echo "got $*"; cat ./* >&2`)
	require.NoError(t, err)
	assert.Contains(t, log, "got apply --replace --file=-a.yaml --file=b.yaml\nfirst\nsecond\n")
	assert.False(t, h.root.Reader().Exists(documentDir))
	assert.Equal(t, fs.FileMode(0o700), h.root.Reader().Stat(recordDir).Mode().Perm())
}

func TestAPodAppliesOnce(t *testing.T) {
	h := newHost(t)
	first, err := h.start(t, "1", "echo undone; exit 1")
	require.NoError(t, err)
	again, err := h.start(t, "1", "true")
	require.NoError(t, err)
	assert.Equal(t, first, again)

	require.NoError(t, h.root.Remove(Pod{UID: "1"}.statusPath())) // as if the host had crashed in the apply
	_, err = h.start(t, "1", "true")
	require.NoError(t, err)
	assert.Equal(t, 1, h.spawns)

	next, err := h.start(t, "2", "echo mended")
	require.NoError(t, err)
	assert.Contains(t, next, "mended")
	assert.False(t, h.root.Reader().Exists(Pod{UID: "1"}.logPath()))
}

func TestTheHostsOwnNodebootStaysInCharge(t *testing.T) {
	h := newHost(t)
	require.NoError(t, h.root.WriteFile("/usr/bin/nodeboot", []byte("#!/bin/sh\necho packaged"), 0o755))
	log, err := h.start(t, "1", "exit 1")
	require.NoError(t, err)
	assert.Contains(t, log, "packaged")
	require.NoError(t, h.ready(t, "1"))
}

func TestDeliverWaitsForAnEarlierApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t)
		h.busy = []error{nil, errors.New("reloading"), nil}
		_, err := h.start(t, "1", "true")
		require.NoError(t, err)

		h.busy = make([]error, int(2*applyTimeout.Seconds()))
		_, err = h.start(t, "2", "true")
		require.ErrorContains(t, err, "gave up waiting")
		assert.Equal(t, 1, h.spawns)
	})
}

func TestAServiceThatNeverAppliedIsTriedAgain(t *testing.T) {
	h := newHost(t)
	h.inert = true
	_, err := h.start(t, "1", "true")
	require.ErrorContains(t, err, "journalctl -u "+Unit)
	h.inert = false
	_, err = h.start(t, "1", "true")
	require.NoError(t, err)
	require.NoError(t, h.ready(t, "1"))
}

func TestReadPayloadReadsAMountedConfigMap(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "..data"), 0o755))
	_, err := ReadPayload(dir)
	require.ErrorContains(t, err, "the ConfigMap is empty")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "..data/node.yaml"), []byte("text"), 0o644))
	require.NoError(t, os.Symlink("..data/node.yaml", filepath.Join(dir, "node.yaml")))
	payload, err := ReadPayload(dir)
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"node.yaml": []byte("text")}, payload.Documents)
	assert.NotEmpty(t, payload.Program)
}

func TestAnUnreadableLogDoesNotRepeatTheApply(t *testing.T) {
	h := newHost(t)
	_, err := h.start(t, "1", "true")
	require.NoError(t, err)
	h.root = h.root.Guarded(func(op, name string) error {
		if (op == "read" || op == "stat") && strings.HasSuffix(name, ".log") {
			return errors.New("the disk failed")
		}
		return nil
	})
	_, err = h.start(t, "1", "true")
	require.ErrorContains(t, err, "the disk failed")
	assert.Equal(t, 1, h.spawns)
}
