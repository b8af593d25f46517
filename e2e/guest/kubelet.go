//go:build linux

package guest

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// WaitKubelet waits until the kubelet has started up. By then it has taken its
// shutdown lock, or never will.
func (g *Guest) WaitKubelet() {
	g.t.Helper()
	g.Eventually("the kubelet to start", func() error {
		if _, err := g.Get("http://127.0.0.1:10248/healthz"); err != nil {
			return err
		}
		// /healthz answers too early. The kubelet finishes starting, lock included,
		// between its first and second look at the runtime's status.
		metrics, err := g.Get("https://127.0.0.1:10250/metrics")
		if err == nil && statusCalls(metrics) < 2 {
			return errors.New("it is still starting")
		}
		return err
	})
}

func statusCalls(metrics string) int {
	_, rest, _ := strings.Cut(metrics, `kubelet_runtime_operations_total{operation_type="status"} `)
	value, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.Atoi(value) // The line is missing until the first call.
	return n
}

// RestartKubelet restarts the kubelet and waits for it.
func (g *Guest) RestartKubelet() {
	g.t.Helper()
	g.Sh("systemctl restart kubelet")
	g.WaitKubelet()
}

// SwapKubelet replaces the kubelet's binary with one of Options.Kubelets, as a
// package upgrade would. It restarts nothing.
func (g *Guest) SwapKubelet(version string) {
	g.t.Helper()
	g.Sh("ln -f " + kubeletStore + version + " " + KubeletPath)
}

// Configz returns the configuration that the running kubelet reports. It is
// plain JSON, since its fields depend on the kubelet's version.
func (g *Guest) Configz() map[string]any {
	g.t.Helper()
	var body string
	g.Eventually("the kubelet's /configz", func() (err error) {
		body, err = g.Get("https://127.0.0.1:10250/configz")
		return err
	})
	var reply struct{ KubeletConfig map[string]any }
	require.NoError(g.t, json.Unmarshal([]byte(body), &reply))
	return reply.KubeletConfig
}
