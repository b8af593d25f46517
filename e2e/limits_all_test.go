//go:build e2e && e2e_all

package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestLimitsOnContainerd17(t *testing.T) {
	t.Parallel()
	limitsScenario(t, guest.Boot(t, guest.Options{Suite: guest.Trixie}), "1024:524288")
}

func TestLimitsOnContainerd2(t *testing.T) {
	t.Parallel()
	limitsScenario(t, guest.Boot(t, guest.Options{Suite: guest.Forky, Kubelets: []string{"1.34"}}), "1024:524288")
}

// The pod shares the host's PID namespace, which must not make the host's processes count as its own.
const annotatedPod = `apiVersion: v1
kind: Pod
metadata:
  name: db
%s
spec:
  hostNetwork: true
  hostPID: true
  terminationGracePeriodSeconds: 1
  containers:
  - {name: main, image: %q, imagePullPolicy: Never, command: [sh, -ec, %q]}
`

func TestLimitsKeptByAnnotation(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{Suite: guest.Forky, Kubelets: []string{"1.34"}, Files: guest.Files{
		"/root/ulimit-adjuster": guest.Build(t, "./internal/containerd/containerdtest/ulimit-adjuster"),
	}})
	run := func(annotations string, seconds int) {
		sleep := fmt.Sprint("sleep ", seconds)
		g.WriteFile("/etc/kubernetes/manifests/db.yaml", fmt.Sprintf(annotatedPod, annotations, guest.Image, openFiles+"; exec "+sleep))
		g.WaitUntil(fmt.Sprintf(`[ "$(pgrep --list-full --full '^sleep 7777' | cut -d' ' -f2-)" = %q ]`, sleep))
	}
	check := func() guest.Result { return g.Run("nodeboot limits --check-nofile systemd") }
	g.Apply(nofileDocument("high"))
	run("", 77771)

	var pasted string
	g.Step("without the plugin the annotation does not count", func(t *testing.T) {
		result := check()
		pasted = regexp.MustCompile(`(?m)^  annotations:\n(    .*\n)+`).FindString(result.Stdout)
		require.NotEmpty(t, pasted, "%s", result)
		run(pasted, 77772)

		result = check()
		t.Log(result)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stdout, "NRI is on, but")
		assert.Equal(t, 1, g.TryApply(nofileDocument("systemd")).Code)
	})

	g.Step("with the plugin the limit can be lowered", func(t *testing.T) {
		g.Sh("install -D /root/ulimit-adjuster /opt/nri/plugins/10-ulimit-adjuster; systemctl restart containerd")
		run(pasted, 77773)
		result := check()
		assert.Zero(t, result.Code, "%s", result)
		g.Apply(nofileDocument("systemd"))

		run(pasted, 77774)
		assert.Equal(t, "1024:524288", g.StartPod(guest.Pod{Name: "new"}).Nofile)
		assert.Equal(t, map[string]string{"db-node": "1048576:1048576", "new-node": "1024:524288"}, reportedLimits(g))
		assert.Equal(t, "pass", g.Verify().Check("containerd.running-limits").Status)
	})

	g.Step("a process that raises its own limit is judged by the hard one", func(t *testing.T) {
		g.StartPod(guest.Pod{Name: "raises", Setup: "ulimit -Sn 4096; " + openFiles})
		assert.Zero(t, check().Code)
		result := g.Run("nodeboot limits --check-nofile 1024:2048")
		assert.Equal(t, 1, result.Code)
		assert.Regexp(t, `default/raises-node/main +2003 +2048 `, result.Stdout)
	})
}
