package rootfs_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

func open(t *testing.T) (rootfs.Root, string) {
	dir := t.TempDir()
	root, err := rootfs.Open(dir)
	require.NoError(t, err)
	return root, dir
}

func TestNoLinkLeadsOutOfTheTree(t *testing.T) {
	outside := t.TempDir()
	victim := filepath.Join(outside, "file")
	require.NoError(t, os.WriteFile(victim, []byte("theirs"), 0o644))
	for name, link := range map[string][2]string{
		"an absolute directory": {"etc", outside},
		"a relative directory":  {"etc", "../../../../../../.." + outside},
		"the file itself":       {"etc/file", victim},
		"the side file":         {"etc/.file.nodeboot-new", victim},
	} {
		root, dir := open(t)
		path := filepath.Join(dir, link[0])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.Symlink(link[1], path))

		assert.Empty(t, root.Reader().Value("/etc/file"), name)
		require.NoError(t, root.WriteFile("/etc/file", []byte("ours"), 0o644), name)
		assert.Equal(t, "ours", root.Reader().Value("/etc/file"), name)
		assert.Equal(t, "theirs", rootfs.Host().Reader().Value(victim), name)
	}
}

func TestRestoreBringsBackTheVeryFile(t *testing.T) {
	root, _ := open(t)
	require.NoError(t, root.WriteFile("/a", []byte("old"), 0o640))
	old := root.Reader().Stat("/a")

	require.NoError(t, root.Keep("/a"))
	require.NoError(t, root.WriteFile("/a", []byte("new"), 0o600))
	require.NoError(t, root.Restore("/a"))
	require.NoError(t, root.Restore("/a"), "a rollback may be repeated")

	assert.True(t, os.SameFile(old, root.Reader().Stat("/a")))
	assert.Equal(t, "old", root.Reader().Value("/a"))
}

func TestOneLockAtATime(t *testing.T) {
	root, _ := open(t)
	first, err := root.TryLock()
	require.NoError(t, err)
	_, err = root.TryLock()
	require.ErrorIs(t, err, rootfs.ErrLocked)

	require.NoError(t, first.Close())
	second, err := root.TryLock()
	require.NoError(t, err)
	require.NoError(t, second.Close())
}
