//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/manual"
)

func TestApplyMendsAFaultyNode(t *testing.T) {
	t.Parallel()
	// Not bookworm: its containerd hands pods the hard limit as their soft one.
	g := guest.Boot(t, guest.Options{Suite: guest.Trixie, Files: faultyNode(t, guest.Trixie).With(slowToStop.File())})

	g.Step("without nodeboot the preStop hook does not finish", func(t *testing.T) {
		g.WaitPod(slowToStop.Name)
		g.PowerOff()
		assert.False(t, g.Exists(drained))
		g.PowerOn()
	})

	old := g.WaitSurvivor(slowToStop)

	g.Step("nodeboot looks for units where systemd does", func(t *testing.T) {
		// /lib is a directory of its own only on older systems.
		ours := slices.DeleteFunc(host.UnitDirs(), func(dir string) bool { return dir == "/lib/systemd/system" })
		assert.Equal(t, strings.Fields(g.Sh("systemd-analyze unit-paths")), ours)
	})

	g.Step("verify names both causes", func(t *testing.T) {
		assert.Equal(t, "1024:524288", old.Nofile)

		verdict := g.Verify()
		assert.Equal(t, 1, verdict.Code)
		assert.False(t, verdict.OK)
		limits, delay := verdict.Check("containerd.limits"), verdict.Check("logind.delay")
		assert.Equal(t, "fail", limits.Status)
		assert.Contains(t, limits.Message, "1024")
		assert.Contains(t, limits.Message, "LimitNOFILE")
		assert.Equal(t, "fail", delay.Status)
		assert.Contains(t, delay.Message, vendorLogind)

		command, shown := manual.Transcript(t, "README.md", "$ sudo nodeboot verify")
		assert.Regexp(t, shown, g.Run(command).Stdout)
	})

	g.Step("apply with no configuration mends both", func(t *testing.T) {
		outcome := g.Apply("")
		assert.True(t, outcome.Changed)
		assert.True(t, g.KubeletHoldsLock(), "the lock is held by the time that apply returns")

		assert.Equal(t, "1048576:1048576", g.StartPod(guest.Pod{Name: "new"}).Nofile)
		assert.Equal(t, old, g.WaitPod(slowToStop.Name), "the old pod still runs")
		assert.Equal(t, 45*time.Second, g.LogindDelay())
		assertGracePeriod(t, g, "45s")
		assertVerifies(t, g)
	})

	g.Step("a second apply does nothing", func(t *testing.T) {
		before := g.Footprint()
		outcome := g.Apply("")
		assert.False(t, outcome.Changed)
		assert.Empty(t, outcome.Changes)
		assert.Empty(t, outcome.Restarts)
		assert.Equal(t, before, g.Footprint())
	})

	g.Step("bad input exits 2 and changes nothing", func(t *testing.T) {
		before := g.Footprint()
		for _, bad := range []struct{ body, says string }{
			{"shutdown: {gracePeriode: 45s}", `\bgracePeriod\b`},
			{"shutdown: {gracePeriod: banana}", "banana"},
			{"containerd: {limits: {nofile: {soft: 2048, hard: 1024}}}", "soft.*hard"},
			{"shutdown: {gracePeriod: 45s, criticalPodsGracePeriod: 60s}", "critical.*45s"},
			{"kubelet: {config: {failCgroupV1: true}}", `1\.31`},
		} {
			outcome := g.TryApply(guest.Document(bad.body))
			assert.Equal(t, 2, outcome.Code, bad.body)
			assert.False(t, outcome.OK, bad.body)
			if assert.Len(t, outcome.Problems, 1, bad.body) {
				problem := outcome.Problems[0]
				assert.Contains(t, problem.Place, guest.DocumentPath+":3", bad.body)
				assert.Regexp(t, bad.says, problem.Message+" "+problem.Fix)
			}
		}
		assert.Equal(t, before, g.Footprint())
	})

	g.Step("apply mends a missing lock though the files are right", func(t *testing.T) {
		// The kubelet asks logind once, as it starts.
		g.Sh("systemctl mask --runtime --now systemd-logind")
		g.RestartKubelet()
		g.Sh("systemctl unmask --runtime systemd-logind; systemctl start systemd-logind")
		require.False(t, g.KubeletHoldsLock())

		verdict := g.Verify()
		assert.Equal(t, "pass", verdict.Check("files").Status)
		// verify gives a kubelet this young the benefit of the doubt, for a while.
		assert.Contains(t, []string{"fail", "pending"}, verdict.Check("kubelet.inhibitor").Status)
		assert.Equal(t, 1, verdict.Code)

		outcome := g.Apply("")
		assert.Empty(t, outcome.Changes)
		assert.Equal(t, []string{"kubelet.service"}, outcome.Restarts)
		assertGracePeriod(t, g, "45s")
	})

	g.Step("with nodeboot the preStop hook finishes", func(t *testing.T) {
		require.Equal(t, old, g.WaitPod(slowToStop.Name))
		g.PowerOff()
		assert.True(t, g.Exists(drained))
	})
}
