//go:build e2e && e2e_all

package e2e

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// kubeletHost is how a node starts its kubelet before nodeboot comes.
type kubeletHost struct {
	name   string
	fields string   // added to config.yaml
	flags  []string // in KUBELET_EXTRA_ARGS
	dropIn string   // fields in a --config-dir of the host's own
	bare   bool     // ExecStart has the flags themselves, with no variable and no --config
}

// install puts the host's files in place, and returns the arguments that they give the kubelet.
func (h kubeletHost) install(g *guest.Guest) []string {
	const bareUnit, configDir = "/etc/systemd/system/kubelet.service.d/20-bare.conf", "/etc/kubelet.d"
	args := append([]string{"--container-runtime-endpoint=unix:///run/containerd/containerd.sock"}, h.flags...)
	if h.bare {
		g.WriteFile(bareUnit, "[Service]\nExecStart=\nExecStart="+guest.KubeletPath+" "+strings.Join(args, " ")+"\n")
		g.Sh("systemctl daemon-reload")
		return args
	}
	g.Sh("if test -e " + bareUnit + "; then rm " + bareUnit + "; systemctl daemon-reload; fi")
	if h.dropIn != "" {
		g.WriteFile(configDir+"/50-host.conf", "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"+h.dropIn)
		args = append(args, "--config-dir="+configDir)
	}
	g.WriteFile(guest.KubeletConfigPath, guest.KubeletConfig+h.fields)
	g.WriteFile("/var/lib/kubelet/kubeadm-flags.env", "")
	g.WriteFile("/etc/default/kubelet", "KUBELET_EXTRA_ARGS="+strings.Join(args, " ")+"\n")
	return append([]string{"--config=" + guest.KubeletConfigPath}, args...)
}

// A comparison starts a kubelet twice: from a shell with args last, and from its unit with args given to nodeboot.
type comparison struct {
	version string // of the kubelet that is installed
	host    kubeletHost
	args    []string

	// What only nodeboot is asked for, as YAML, and all that this may change.
	shutdown, config string
	changes          configz
}

// run leaves the second kubelet running. A difference fails a subtest, and lets the scenario go on.
func (c comparison) run(t *testing.T, g *guest.Guest) {
	t.Helper()
	g.Sh("systemctl stop kubelet")
	// A host's own --config-dir would load the last comparison's settings.
	g.Sh("rm -f /etc/kubelet.d/zz-nodeboot.conf")
	hostArgs := c.host.install(g)

	pid := g.Sh("kubelet " + strings.Join(shellQuoted(slices.Concat(hostArgs, c.args)), " ") + " >/root/raw.log 2>&1 & echo $!")
	raw := awaitConfigz(g, "test -e /proc/"+pid+"/exe")
	rawLog := g.Sh("kill -KILL " + pid + " || true; while test -e /proc/" + pid + "/exe; do sleep 0.1; done; head -c 20000 /root/raw.log")

	typed, err := json.Marshal(shellQuoted(c.args))
	require.NoError(t, err)
	outcome := g.TryApply(guest.Document("shutdown: " + cmp.Or(c.shutdown, "unmanaged") +
		"\nkubelet: {args: " + string(typed) + ", config: " + cmp.Or(c.config, "{}") + "}"))
	g.Sh("systemctl start kubelet")
	through := awaitConfigz(g, "systemctl is-active kubelet")
	argv, explained := kubeletArgv(g), g.Explain()

	t.Run(c.version+" on "+c.host.name, func(t *testing.T) {
		t.Logf("the kubelet runs as %q", argv)
		require.NotEmpty(t, raw, "the kubelet exits on the raw flags:\n%s", rawLog)
		assert.True(t, outcome.OK, "nodeboot apply: %s", outcome)
		require.NotEmpty(t, through, "the kubelet exits on nodeboot's settings")

		want, got := parseConfigz(t, raw), parseConfigz(t, through)
		maps.Copy(want, c.changes)
		assert.Equal(t, want, got)
		assertExplains(t, explained, got, argv)
		assert.NotContains(t, argv, "--pod-max-pids=4096", "a flag that a field can stand for")
	})
}

// awaitConfigz returns /configz, or nothing as soon as the script alive fails.
func awaitConfigz(g *guest.Guest, alive string) (body string) {
	g.Eventually("the kubelet to answer or exit", func() (err error) {
		if body, err = g.Get(configzURL); err != nil && g.Run(alive).Code != 0 {
			return nil
		}
		return err
	})
	return body
}

func kubeletArgv(g *guest.Guest) []string {
	return strings.Split(g.Run("cat /proc/$(systemctl show -P MainPID kubelet)/cmdline").Stdout, "\x00")
}

func shellQuoted(words []string) []string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return quoted
}

// assertExplains holds each kubelet setting that explain printed against the running kubelet.
func assertExplains(t *testing.T, explained []guest.Setting, live configz, argv []string) {
	t.Helper()
	periods := map[string]string{
		"shutdown.gracePeriod":             "shutdownGracePeriod",
		"shutdown.criticalPodsGracePeriod": "shutdownGracePeriodCriticalPods",
		"shutdown.byPodPriority":           "shutdownGracePeriodByPodPriority",
	}
	checked := 0
	for _, s := range explained {
		field, isField := strings.CutPrefix(s.Key, "kubelet.config.")
		flag, isFlag := strings.CutPrefix(s.Key, "kubelet.args.")
		switch {
		case s.Value == "(hidden)":
			continue
		case isField:
			assertField(t, live, field, s)
		case periods[s.Key] != "":
			assertField(t, live, periods[s.Key], s)
		case isFlag:
			assertFlag(t, argv, flag, s)
		default:
			continue
		}
		checked++
	}
	assert.GreaterOrEqual(t, checked, 5, "explain printed too little: %v", explained)
}

func assertField(t *testing.T, live configz, key string, s guest.Setting) {
	t.Helper()
	if value, ok := live[key]; ok {
		assert.Equal(t, value, s.Value, "%s from %s", s.Key, s.Origin)
		return
	}
	assert.Empty(t, s.Value, "/configz leaves out only zeros, and lacks %s from %s", s.Key, s.Origin)
	for other := range live {
		assert.NotContains(t, "."+other, "."+key+".", "%s from %s is not empty", s.Key, s.Origin)
	}
}

// assertFlag checks a setting that /configz lacks. Labels are the one such flag whose uses add up.
func assertFlag(t *testing.T, argv []string, name string, s guest.Setting) {
	t.Helper()
	var values []string
	for _, word := range argv {
		if value, ok := strings.CutPrefix(word, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	if name != "node-labels" && len(values) > 1 {
		values = values[len(values)-1:]
	}
	assert.Equal(t, strings.Join(values, ","), s.Value, "%s from %s", s.Key, s.Origin)
}
