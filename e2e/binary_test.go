//go:build e2e

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// `make cross` holds the other platforms to this, but takes too long for every run.
func TestTheBinaryIsStaticAndSmall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "nodeboot")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", path, "../cmd/nodeboot")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.LessOrEqual(t, info.Size(), int64(27<<20))
	binary, err := elf.Open(path)
	require.NoError(t, err)
	assert.Nil(t, binary.Section(".interp"), "it asks for a dynamic loader")
	require.NoError(t, binary.Close())
}
