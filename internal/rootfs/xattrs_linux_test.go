package rootfs

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pkg/xattr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sharedWithOne returns the ACL of a file with this mode that user 1234 may read, and the file's group may not.
func sharedWithOne(mode uint16) []byte {
	const noID = 1<<32 - 1
	entries := []struct {
		Tag, Permissions uint16
		ID               uint32
	}{{0x01, mode >> 6, noID}, {0x02, 4, 1234}, {0x04, 0, noID}, {0x10, mode >> 3 & 7, noID}, {0x20, mode & 7, noID}}
	acl, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, entries) // their size is fixed
	return acl
}

func treeWithFile(t *testing.T) (Root, string) {
	root, err := Open(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, root.WriteFile("/a", []byte("old"), 0o640))
	return root, filepath.Join(root.dir, "a")
}

func requireXattrs(t *testing.T, path string) map[string][]byte {
	all, err := xattrsOf(path)
	require.NoError(t, err)
	return all
}

func TestAReplacedFileKeepsItsACLThroughOtherModes(t *testing.T) {
	root, path := treeWithFile(t)
	require.NoError(t, xattr.Set(path, accessACL, sharedWithOne(0o640)))
	for _, mode := range []uint16{0o640, 0o400, 0o644, 0o640} {
		require.NoError(t, root.WriteFile("/a", []byte("new"), fs.FileMode(mode)))
		assert.Equal(t, fs.FileMode(mode), root.Reader().Entry("/a").Mode)
		assert.Equal(t, sharedWithOne(mode), requireXattrs(t, path)[accessACL])
	}
}

func TestACopiedACLOpensNothingBeforeTheModeIsSet(t *testing.T) {
	root, path := treeWithFile(t)
	require.NoError(t, xattr.Set(path, accessACL, sharedWithOne(0o444)))
	f, err := os.Create(filepath.Join(root.dir, "b"))
	require.NoError(t, err)
	require.NoError(t, copyXattrs(f, path))
	require.NoError(t, f.Close())
	assert.Equal(t, fs.FileMode(0o600), root.Reader().Entry("/b").Mode)
}

func TestOnlyANewFileGetsItsDirectorysDefaultACL(t *testing.T) {
	root, path := treeWithFile(t)
	require.NoError(t, xattr.Set(root.dir, "system.posix_acl_default", sharedWithOne(0o750)))
	require.NoError(t, root.WriteFile("/a", []byte("new"), 0o640))
	require.NoError(t, root.WriteFile("/b", []byte("new"), 0o640))
	assert.NotContains(t, requireXattrs(t, path), accessACL)
	assert.Contains(t, requireXattrs(t, filepath.Join(root.dir, "b")), accessACL)
}
