//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/local"
)

// A Drive is an extra, read-only disk, such as a cloud's config drive.
type Drive struct {
	Label string            // such as "config-2" or "cidata"
	FAT   bool              // ISO 9660 if false
	Files map[string]string // by relative path, such as "openstack/latest/user_data"
}

// Build makes the drive's image and returns its path.
func (d Drive) Build(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	tree, img := filepath.Join(dir, "tree"), filepath.Join(dir, "drive.img")
	require.NoError(t, os.Mkdir(tree, 0o755))
	for name, content := range d.Files {
		path := filepath.Join(tree, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	if !d.FAT {
		local.Run(t, "xorriso", "-as", "mkisofs", "-quiet", "-joliet", "-rational-rock", "-volid", d.Label, "-o", img, tree)
		return img
	}
	local.Run(t, "mkfs.vfat", "-n", d.Label, "-C", img, "65536")
	entries, err := os.ReadDir(tree)
	require.NoError(t, err)
	for _, entry := range entries {
		local.Run(t, "mcopy", "-s", "-i", img, filepath.Join(tree, entry.Name()), "::")
	}
	return img
}
