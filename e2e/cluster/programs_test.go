//go:build e2e && e2e_all

package cluster

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const project = "../.."

// command prepares a program on this machine.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(name, args...)
	require.NoError(t, cmd.Err, "on Debian: apt-get install etcd-server make openssl prometheus prometheus-node-exporter skopeo socat")
	return cmd
}

// output runs a program that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}

// serve runs a daemon until the test ends. A failed test shows the end of its log.
func serve(t *testing.T, name string, args ...string) {
	t.Helper()
	var log strings.Builder
	cmd := command(t, name, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a test that times out runs no cleanup
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s: ...%s", filepath.Base(name), log.String()[max(0, log.Len()-1500):])
		}
	})
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, listener.Close())
	return port
}

// eventually polls in the test's own goroutine, so that check may use a guest.
func eventually(t *testing.T, what string, check func() bool) {
	t.Helper()
	start := time.Now()
	for !check() {
		require.Less(t, time.Since(start), 6*time.Minute, "waiting for %s", what)
		time.Sleep(2 * time.Second)
	}
	t.Logf("waited %s for %s", time.Since(start).Round(time.Second), what)
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

// writeFile returns the file's path.
func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
