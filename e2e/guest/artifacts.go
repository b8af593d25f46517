//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest/agent"
	"github.com/nodeboot/nodeboot/e2e/local"
)

// saveArtifacts leaves the console and the journal of every boot in e2e/artifacts.
func (g *Guest) saveArtifacts() {
	// The last element numbers the guests of one test.
	dir := filepath.Join(local.Root(g.t), "e2e", "artifacts", g.t.Name(), filepath.Base(g.dir))
	require.NoError(g.t, os.MkdirAll(dir, 0o755))
	g.t.Logf("the guest's console and journal are in %s", dir)
	require.NoError(g.t, os.WriteFile(filepath.Join(dir, "console.log"), []byte(g.Console()), 0o644))

	const script = "journalctl --merge --no-hostname -o short-precise"
	var journal agent.Result
	if g.vm == nil || g.vm.call("Run", script, &journal, time.Minute) != nil {
		// The guest is off or stuck, so boot its disk with nothing but the agent.
		g.CutPower()
		g.Options = Options{KernelArgs: []string{"systemd.unit=e2e-agent.service"}}
		g.start()
		journal = g.Run(script)
	}
	require.NoError(g.t, os.WriteFile(filepath.Join(dir, "journal.log"), []byte(journal.Stdout), 0o644))
}
