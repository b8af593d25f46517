package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A pipe that stays empty holds a read as a dead network mount does: no context can end it.
func TestASignalEndsACommandThatOnlyLooks(t *testing.T) {
	for _, command := range []string{"plan", "explain"} {
		t.Run(command, func(t *testing.T) {
			root := t.TempDir()
			pipe := filepath.Join(root, "etc/nodeboot/conf.d/stuck.yaml")
			require.NoError(t, os.MkdirAll(filepath.Dir(pipe), 0o755))
			require.NoError(t, syscall.Mkfifo(pipe, 0o644))

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "nodeboot", command, "--root", root) // TestMain puts it on the path
			require.NoError(t, cmd.Start())
			require.Eventually(t, func() bool {
				writer, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0) // fails until there is a reader
				if err == nil {
					t.Cleanup(func() { _ = writer.Close() })
				}
				return err == nil
			}, time.Minute, 10*time.Millisecond)

			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
			assert.EqualError(t, cmd.Wait(), "signal: terminated")
		})
	}
}
