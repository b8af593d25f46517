//go:build e2e && e2e_all

package e2e

import (
	"maps"
	"testing"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestKubeletArgumentsOnOtherVersionsAndHosts(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{
		Kubelets: []string{"1.25", "1.29", "1.30", "1.34"},
		Files:    guest.Files{guest.KubeletWantsPath: guest.Absent()},
	})
	stock := kubeletHost{name: "kubeadm's unit"}
	ownDir := kubeletHost{
		name:   "a host with its own --config-dir",
		fields: "kubeReserved: {memory: 10Mi}\nevictionHard: {pid.available: 1%}\nnodeLeaseDurationSeconds: 50\nimageGCLowThresholdPercent: 60\n",
		dropIn: tunedFields + "nodeLeaseDurationSeconds: 60\nsystemReserved: {memory: 1Mi}\n",
	}
	// The mere presence of a --config changes defaults that this host relies on, such as anonymous access.
	bare := func(version string) comparison {
		return comparison{
			version: version,
			host: kubeletHost{name: "a unit with no variable and no --config", bare: true, flags: []string{
				"--cgroup-driver=systemd", "--make-iptables-util-chains=false", "--pod-manifest-path=/etc/kubernetes/manifests",
			}},
			args:     []string{"--max-pods=58", "--hostname-override=worker"},
			shutdown: "{gracePeriod: 30s}",
			config:   "{nodeLeaseDurationSeconds: 50}",
			changes:  configz{"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s", "nodeLeaseDurationSeconds": 50.0},
		}
	}
	// Fields are merged with the host's and with the defaults, in a copy as in a drop-in.
	fields := func(version string, spelt configz) comparison {
		c := comparison{
			version:  version,
			host:     kubeletHost{name: "a host whose maps get more keys", fields: "kubeReserved: {cpu: 10m}\nenforceNodeAllocatable: []\n"},
			shutdown: "{byPodPriority: [{priority: 0, gracePeriod: 20s}]}",
			config: `{kubeReserved: {memory: 64Mi}, evictionHard: {memory.available: 50Mi}, resolvConf: /dev/null,
				nodeStatusUpdateFrequency: 20s, logging: {flushFrequency: 7s, verbosity: 1}}`,
			changes: configz{
				"shutdownGracePeriodByPodPriority": []any{map[string]any{"priority": 0.0, "shutdownGracePeriodSeconds": 20.0}},
				"kubeReserved.memory":              "64Mi", "evictionHard.memory.available": "50Mi", "resolvConf": "/dev/null",
				"nodeStatusUpdateFrequency": "20s", "logging.flushFrequency": "7s", "logging.verbosity": 1.0,
			},
		}
		maps.Copy(c.changes, spelt)
		return c
	}

	for _, c := range []comparison{
		{version: "1.25", host: tunedHost, args: broadFlags},
		{version: "1.34", host: tunedHost, args: broadFlags},
		{version: "1.34", host: stock, args: broadFlags},
		{version: "1.30", host: ownDir, args: broadFlags},
		{version: "1.34", host: ownDir, args: broadFlags},
		fields("1.25", configz{"logging.flushFrequency": 7e9}),
		fields("1.30", nil),
		fields("1.34", nil),
		bare("1.25"),
		bare("1.29"),
		bare("1.30"),
		bare("1.34"),
	} {
		g.SwapKubelet(c.version)
		c.run(t, g)
	}
}
