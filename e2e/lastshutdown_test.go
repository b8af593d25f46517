//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/internal/manual"
)

// shutdownReport restates the JSON of last-shutdown.
type shutdownReport struct {
	Verdict, Cause string
	Started        time.Time
	Seconds        float64
	Pods           []struct {
		Namespace, Pod, Container, Outcome string
		Seconds                            float64
	}
}

func (r shutdownReport) outcomes() (outcomes []string) {
	for _, p := range r.Pods {
		outcomes = append(outcomes, p.Namespace+"/"+p.Pod+" "+p.Outcome)
	}
	return outcomes
}

func lastShutdown(t *testing.T, g *guest.Guest) (report shutdownReport) {
	t.Helper()
	g.WaitUntil("journalctl -b -q -u nodeboot-shutdown | grep 'last shutdown:'")
	require.NoError(t, json.Unmarshal([]byte(g.Sh("nodeboot last-shutdown -o json")), &report))
	return report
}

// forgetfulNode has no journal of an earlier boot, and a kubelet at verbosity 0.
func forgetfulNode(t *testing.T, pods ...guest.Pod) *guest.Guest {
	t.Helper()
	files := guest.Installed(t).With(guest.Enabled()).With(guest.Files{
		"/etc/systemd/journald.conf.d/volatile.conf": guest.Text("[Journal]\nStorage=volatile\n"),
		"/etc/nodeboot/conf.d/image.yaml":            guest.Text(guest.Document("shutdown: {gracePeriod: 45s, criticalPodsGracePeriod: 10s}")),
		// Under emulation, a program's start alone can take longer than the shipped limit.
		"/etc/systemd/system/nodeboot-shutdown.service.d/slow.conf": guest.Text("[Service]\nTimeoutStopSec=2min\n"),
	})
	for _, pod := range pods {
		files = files.With(pod.File())
	}
	return guest.Boot(t, guest.Options{Files: files})
}

func TestAShutdownThatIsCutShort(t *testing.T) {
	t.Parallel()
	g := forgetfulNode(t, guest.Pod{Name: "quick", PreStop: "sleep 2"}, guest.Pod{Name: "slow", PreStop: "sleep 100"})

	g.Step("before it, verify and plan name the pods that ask for more than they would get", func(t *testing.T) {
		assert.Equal(t, "unknown", lastShutdown(t, g).Verdict, "a first boot")
		g.WaitPod("quick")
		g.WaitPod("slow")
		pods := g.Verify().Check("shutdown.pods")
		assert.Contains(t, pods.Message, "default/slow-node asks for 120s, and would get 35s")
		assert.Contains(t, pods.Fix, "gracePeriod: 130s")
		g.WriteFile(guest.DocumentPath, guest.Document("shutdown: {gracePeriod: 30s}"))
		assert.Contains(t, fmt.Sprint(g.Nodeboot("plan -f "+guest.DocumentPath).Problems), "slow-node asks for 120s, and would get 20s")
	})

	g.Step("the console and the next boot name the pod that was killed", func(t *testing.T) {
		g.WaitKubelet()
		g.Reboot()
		assert.Regexp(t, `this shutdown: cut-short after \d+s: killed default/slow-node;`, g.Console())
		report := lastShutdown(t, g)
		assert.Equal(t, "cut-short", report.Verdict)
		assert.Equal(t, []string{"default/quick-node stopped", "default/slow-node killed"}, report.outcomes())
		assert.GreaterOrEqual(t, report.Seconds, 35.0)
		assert.Regexp(t, manualTranscript(t), g.Sh("nodeboot last-shutdown")+"\n")
		metrics := g.Run("nodeboot verify -o prometheus").Stdout
		assert.Contains(t, metrics, `nodeboot_check_status{check="shutdown.last",status="warn"} 1`)
		assert.Contains(t, metrics, `nodeboot_last_shutdown{verdict="cut-short"} 1`)
		assert.Equal(t, 1, g.Run("nodeboot last-shutdown -o line --exit-code").Code)
	})

	g.Step("a bundle has the node's evidence, and not a secret that a log quotes", func(t *testing.T) {
		g.WriteFile("/var/lib/kubelet/kubeconfig", "users: [{user: {token: planted-token}}]\n")
		g.Sh("systemctl stop kubelet; echo 'it tried planted-token' | systemd-cat -t nodeboot; journalctl --sync")
		t.Log(g.Sh("cd /root; " + manual.Example(t, "troubleshooting.md", "nodeboot bundle") + "tar -xzf node.tar.gz"))
		all := g.Sh("cd /root/nodeboot-bundle; cat logs/nodeboot.txt last-shutdown.txt files/usr/lib/systemd/system/kubelet.service")
		assert.Regexp(t, `(?s)it tried \(hidden\).*cut-short.*ExecStart`, all)
		assert.Empty(t, g.Run("grep -rl planted /root/nodeboot-bundle").Stdout)
	})
}

// manualTranscript is the manual's report, with any times.
func manualTranscript(t *testing.T) string {
	_, shown, _ := strings.Cut(manual.Example(t, "shutdown.md", "$ nodeboot last-shutdown"), "\n")
	return regexp.MustCompile(`\d[-\d:TZ.\\]*`).ReplaceAllString(regexp.QuoteMeta(shown), `\d[-\d:TZ.]*`)
}
