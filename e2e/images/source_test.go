//go:build e2e && e2e_all

package images

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const top = "../.."

// A source is a git repository of the project, in which a test may build, commit and tag.
type source string

// snapshot commits a copy of the work tree, so that a test sees uncommitted edits and leaves no trace.
func snapshot(t *testing.T) source {
	t.Helper()
	dir := t.TempDir()
	sh(t, top, `git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$1"`, dir)
	sh(t, dir, `git init -q && git add -A &&
		GIT_COMMITTER_DATE=2026-01-02T03:04:05Z git -c user.name=test -c user.email=test@example.com commit -q --no-gpg-sign -m snapshot`)
	return source(dir)
}

// deb builds the amd64 package of a version, and returns its path. The other formats lie beside it.
func (s source) deb(t *testing.T, version string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "packages")
	sh(t, string(s), `make packages ARCHES=amd64 VERSION="v$1" && mv dist/packages "$2"`, version, out)
	return filepath.Join(out, "nodeboot_"+version+"_linux_amd64.deb")
}

// try runs a script on this machine, and returns both of its outputs.
func try(t *testing.T, dir, script string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// sh is try for a script that must succeed.
func sh(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	out, err := try(t, dir, script, args...)
	require.NoError(t, err, "%s\n%s", script, out)
	return out
}

// need fails unless a program is installed, and names its Debian package.
func need(t *testing.T, program, pkg string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf("%s is not installed. On Debian 12: apt-get install %s", program, pkg)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}
