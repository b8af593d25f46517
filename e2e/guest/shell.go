//go:build linux

package guest

import (
	"errors"
	"fmt"
	"net/rpc"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest/agent"
)

// patience bounds every wait on a guest. It is generous, because a busy machine
// slows emulation many times over, and only a failing test waits it out.
const patience = 6 * time.Minute

// Result is a script's Stdout, Stderr and exit Code.
type Result = agent.Result

// prelude has journalctl try again when it skips a file that journald is writing to.
const prelude = `journalctl() (
	set +e
	for _ in 1 2 3 4 5; do
		log=$(command journalctl "$@" 2>/run/e2e-journalctl.$$)
		code=$?
		grep -q 'ignoring file' /run/e2e-journalctl.$$ || break
	done
	[ -z "$log" ] || printf '%s\n' "$log"
	cat /run/e2e-journalctl.$$ >&2
	exit $code
); `

// Run runs a script as root with sh -e, and returns how it ended.
func (g *Guest) Run(script string) Result {
	g.t.Helper()
	var result Result
	require.NoError(g.t, g.call("Run", prelude+script, &result))
	return result
}

// Sh runs a script that must succeed, and returns its output without surrounding space.
func (g *Guest) Sh(script string) string {
	g.t.Helper()
	result := g.Run(script)
	require.Zero(g.t, result.Code, "%s\n%s", script, result)
	return strings.TrimSpace(result.Stdout)
}

// WriteFile makes a file appear whole, with its parent directories.
func (g *Guest) WriteFile(path, content string) {
	g.t.Helper()
	require.NoError(g.t, g.call("Write", agent.File{Path: path, Data: []byte(content)}, &struct{}{}))
}

// ReadFile returns a file's content. It works while the guest is off too.
func (g *Guest) ReadFile(path string) string {
	g.t.Helper()
	if g.vm == nil {
		replayJournal(g.t, g.disk())
		return readDisk(g.t, g.disk(), path)
	}
	var data []byte
	require.NoError(g.t, g.call("Read", path, &data))
	return string(data)
}

// Exists reports whether there is anything at path. It works while the guest is off too.
func (g *Guest) Exists(path string) bool {
	g.t.Helper()
	if g.vm == nil {
		replayJournal(g.t, g.disk())
		return !missingPaths(g.t, g.disk(), []string{path})[path]
	}
	return g.Run(fmt.Sprintf("test -e %[1]q || test -L %[1]q", path)).Code == 0
}

// Get fetches a URL from inside the guest. Any status but 200 is an error.
func (g *Guest) Get(url string) (string, error) {
	g.t.Helper()
	var body []byte
	err := g.call("Get", url, &body)
	return string(body), err
}

// Eventually polls until check returns nil, and fails with its last error if it never does.
func (g *Guest) Eventually(what string, check func() error) {
	g.t.Helper()
	deadline := time.Now().Add(patience)
	for {
		start := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			g.t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
		// Leave most of the guest's one CPU to what is being waited for.
		time.Sleep(min(500*time.Millisecond+2*time.Since(start), 5*time.Second))
	}
}

// WaitUntil polls until a script succeeds.
func (g *Guest) WaitUntil(script string) {
	g.t.Helper()
	g.Eventually(script, func() error {
		if result := g.Run(script); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
}

// call returns the error of the agent's method. Losing the agent fails the test.
func (g *Guest) call(method string, arg, reply any) error {
	g.t.Helper()
	err := g.running().call(method, arg, reply, patience)
	if _, answered := errors.AsType[rpc.ServerError](err); err != nil && !answered {
		g.t.Fatalf("%s %.200q: %v", method, arg, err)
	}
	return err
}
