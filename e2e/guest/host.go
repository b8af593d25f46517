//go:build linux

package guest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// debianPackages names the package that holds each tool.
var debianPackages = map[string]string{
	"debugfs":            "e2fsprogs",
	"e2fsck":             "e2fsprogs",
	"fakeroot":           "fakeroot",
	"mcopy":              "mtools",
	"mke2fs":             "e2fsprogs",
	"mkfs.vfat":          "dosfstools",
	"mmdebstrap":         "mmdebstrap",
	"openssl":            "openssl",
	"qemu-img":           "qemu-utils",
	"qemu-system-x86_64": "qemu-system-x86",
	"xorriso":            "xorriso",
	"xz":                 "xz-utils",
}

// tool finds a program on this machine, or says what to install.
func tool(t *testing.T, name string) string {
	t.Helper()
	// Debian keeps the file system tools off a user's PATH.
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if pkg, ok := debianPackages[name]; ok {
		t.Fatalf("%s is not installed. On Debian: apt-get install %s", name, pkg)
	}
	t.Fatalf("%s is not installed. docs/testing.md lists what the guests need.", name)
	return ""
}

// host runs a program on this machine, and returns its standard output.
func host(t *testing.T, name string, args ...string) string {
	t.Helper()
	stdout, _ := output(t, exec.Command(tool(t, name), args...))
	return stdout
}

func output(t *testing.T, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	require.NoError(t, cmd.Run(), "%s\n%s%s", cmd, &out, &errOut)
	return out.String(), errOut.String()
}

func moduleRoot(t *testing.T) string {
	t.Helper()
	return filepath.Dir(strings.TrimSpace(host(t, "go", "env", "GOMOD")))
}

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
