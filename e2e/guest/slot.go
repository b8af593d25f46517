//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// slots is how many guests run at once on a machine, across all processes.
	slots = 2
	// slotPrefix ignores TMPDIR and the cache directory, which differ between processes.
	slotPrefix = "/tmp/nodeboot-e2e-slot."
	// lockPatience covers a queue of whole scenarios.
	lockPatience = time.Hour
)

// Reserve takes a slot for a test that starts QEMU by other means, such as Packer.
// The slot is free again after release, or when the test ends.
func Reserve(t *testing.T) (release func()) {
	t.Helper()
	slot := takeSlots(t, 1)[0]
	return func() { _ = slot.Close() }
}

// takeSlots waits for n slots. Only the holder of the queue's lock collects
// slots, so two tests never sit on one each while they wait for a second.
func takeSlots(t *testing.T, n int) []*os.File {
	t.Helper()
	require.LessOrEqual(t, n, slots, "too many guests at once")
	start := time.Now()
	queue := lockAny(t, slotPrefix+"queue")
	defer func() { _ = queue.Close() }()

	var paths []string
	for i := range slots {
		paths = append(paths, fmt.Sprint(slotPrefix, i))
	}
	taken := make([]*os.File, n)
	for i := range taken {
		taken[i] = lockAny(t, paths...)
	}
	if waited := time.Since(start); waited > time.Second {
		t.Logf("waited %s for other guests to end", waited.Round(time.Second))
	}
	return taken
}

// lockAny waits until it has locked one of the files. Closing the file unlocks
// it, and so does the end of the test or of the process.
func lockAny(t *testing.T, paths ...string) *os.File {
	t.Helper()
	for deadline := time.Now().Add(lockPatience); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		for _, path := range paths {
			f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644)
			require.NoError(t, err)
			err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
			if err == nil {
				t.Cleanup(func() { _ = f.Close() })
				return f
			}
			require.NoError(t, f.Close())
			if !errors.Is(err, syscall.EWOULDBLOCK) {
				t.Fatalf("lock %s: %v", path, err)
			}
		}
	}
	t.Fatalf("other tests have held %v for %s", paths, lockPatience)
	return nil
}
