//go:build linux

package guest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func cachePath(t *testing.T, name, recipe string) string {
	t.Helper()
	cache := os.Getenv("NODEBOOT_E2E_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		require.NoError(t, err, "set NODEBOOT_E2E_CACHE to a directory for the guests' images")
		cache = filepath.Join(user, "nodeboot-e2e")
	}
	require.NoError(t, os.MkdirAll(cache, 0o755))
	return filepath.Join(cache, fmt.Sprintf("%s-%.6x", name, sha256.Sum256([]byte(recipe))))
}

// cached returns the directory that build fills, and builds it only once for
// each recipe, however many tests and processes ask.
func cached(t *testing.T, name, recipe string, build func(dir string)) string {
	t.Helper()
	dir := cachePath(t, name, recipe)
	lock := lockAny(t, dir+".lock")
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	t.Logf("building %s", dir)
	start, partial := time.Now(), dir+".partial"
	require.NoError(t, os.RemoveAll(partial))
	require.NoError(t, os.Mkdir(partial, 0o755))
	build(partial)
	require.NoError(t, os.Rename(partial, dir))
	t.Logf("built %s in %s", name, time.Since(start).Round(time.Second))
	return dir
}
