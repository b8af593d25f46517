package kubelet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEffective(t *testing.T) {
	for name, row := range map[string]struct {
		host host
		want string
	}{
		"flags over drop-ins over main": {host{30, "{maxPods: 1, port: 1, podsPerCore: 1}", []string{"{maxPods: 2, port: 2}"}, "--port=3"}, "maxPods=2 podsPerCore=1 port=3"},
		"maps merge, lists do not":      {host{32, "{kubeReserved: {cpu: 1}, clusterDNS: [a]}", []string{"{kubeReserved: {pid: 2}, clusterDNS: [b]}"}, ""}, `clusterDNS=["b"] kubeReserved.cpu="1" kubeReserved.pid="2"`},
		"empty map in a drop-in":        {host{32, "kubeReserved: {cpu: 1}", []string{"{kubeReserved: {}, memorySwap: {}}"}, ""}, `kubeReserved.cpu="1"`},
		"map flag replaces":             {host{30, "kubeReserved: {cpu: 1}", nil, "--kube-reserved=pid=2"}, `kubeReserved.pid="2"`},
		"empty map flag":                {host{30, "evictionHard: {pid.available: 1}", nil, "--eviction-hard="}, "evictionHard={}"},
		"gates merge":                   {host{30, "featureGates: {A: true, B: true}", nil, "--feature-gates=B=false"}, "featureGates.A=true featureGates.B=false"},
		"kubeadm's zeros":               {host{30, `{syncFrequency: 0s, containerRuntimeEndpoint: "", logging: {flushFrequency: 0}, healthzPort: 0, shutdownGracePeriod: 0s}`, nil, ""}, `healthzPort=0 shutdownGracePeriod="0s"`},
		"zero in an early drop-in":      {host{31, "maxPods: 5", []string{"maxPods: 0"}, ""}, "maxPods=0"},
		"zero in a later drop-in":       {host{32, "maxPods: 5", []string{"maxPods: 0"}, ""}, ""},
		"null in an early drop-in":      {host{31, "maxPods: 5", []string{"maxPods: 6", "maxPods: null"}, ""}, "maxPods=5"},
		"null in a later drop-in":       {host{32, "kubeReserved: {cpu: 1}", []string{"kubeReserved: null"}, ""}, ""},
		"resolvConf missed":             {host{31, "resolvConf: /a", []string{"resolvConf: /b"}, ""}, `resolvConf="/a"`},
		"resolvConf mended":             {host{32, "resolvConf: /a", []string{"resolvConf: /b"}, ""}, `resolvConf="/b"`},
		"1.28 resets to defaults":       {host{28, "{maxPods: 5, clusterDomain: a}", []string{"{podsPerCore: 2, clusterDomain: ''}"}, ""}, `clusterDomain="a" podsPerCore=2`},
		"relative paths":                {host{32, "staticPodPath: ../pods", []string{"tlsCertFile: crt"}, ""}, `staticPodPath="/var/lib/pods" tlsCertFile="crt"`},
		"fields that are not read":      {host{29, "{novel: 1, podLogsDir: /l}", nil, ""}, ""},
		"flag older than its field":     {host{25, "", nil, "--container-runtime-endpoint=/s --node-ip=::1"}, `--container-runtime-endpoint="/s" --node-ip="::1"`},
		"flush frequency as a number":   {host{25, "", nil, "--log-flush-frequency=1s"}, "logging.flushFrequency=1000000000"},
	} {
		assert.Equal(t, row.want, show(winners(row.host.setup(t).Effective())), name)
	}
}

func TestEffectiveShadows(t *testing.T) {
	got := host{
		32, "{maxPods: 1, kubeReserved: {cpu: 1, memory: 1, pid: 1}}", []string{"maxPods: 2"},
		"--max-pods=3 --max-pods=4 --kube-reserved=cpu=2 --kube-reserved=pid=2",
	}.setup(t).Effective()
	require.Equal(t, `kubeReserved.cpu="2" kubeReserved.pid="2" maxPods=4`, show(winners(got)))
	assert.ElementsMatch(t, []string{"kubeReserved.cpu", "kubeReserved.memory"}, []string{got[0].Shadows[0].Key, got[0].Shadows[1].Key})
	assert.Equal(t, `kubeReserved.pid="1"`, show(got[1].Shadows))
	assert.Equal(t, "maxPods=3 maxPods=2 maxPods=1", show(got[2].Shadows))
	assert.Equal(t, "/d/a.conf:1", got[2].Shadows[1].Place.String())
}

func TestLookup(t *testing.T) {
	s := host{25, "maxPods: 5", nil, "--container-runtime-endpoint=/s"}.setup(t)
	for key, want := range map[string]Value{"maxPods": "5", "containerRuntimeEndpoint": `"/s"`, "port": ""} {
		e, ok := s.Lookup(key)
		assert.Equal(t, want, e.Value, key)
		assert.Equal(t, want != "", ok, key)
	}
}

func TestMergedCopy(t *testing.T) {
	const open = `authentication.anonymous.enabled=true authentication.webhook.enabled=false authorization.mode="AlwaysAllow" `
	for name, row := range map[string]struct {
		host         host
		fields, want string
	}{
		"loses nothing":         {host{version: 25, main: "{novel: {a: 1}, maxPods: 1, kubeReserved: {cpu: 1}}"}, "{maxPods: 2, kubeReserved: {pid: 2}}", `kubeReserved.cpu="1" kubeReserved.pid="2" maxPods=2 novel={"a":1}`},
		"paths":                 {host{version: 25, main: "{staticPodPath: pods, resolvConf: ''}"}, "tlsCertFile: crt", `resolvConf="" staticPodPath="/var/lib/kubelet/pods" tlsCertFile="/crt"`},
		"default thresholds":    {host{version: 29, main: "{}"}, "evictionHard: {memory.available: 1Gi}", `evictionHard.imagefs.available="15%" evictionHard.memory.available="1Gi" evictionHard.nodefs.available="10%" evictionHard.nodefs.inodesFree="5%"`},
		"the host's thresholds": {host{version: 29, main: "evictionHard: {}"}, "evictionHard: {memory.available: 1Gi}", `evictionHard.memory.available="1Gi"`},
		"report frequency":      {host{version: 25, main: "nodeStatusReportFrequency: 0s"}, "nodeStatusUpdateFrequency: 4s", `nodeStatusReportFrequency="5m0s" nodeStatusUpdateFrequency="4s"`},
		"inherited frequency":   {host{version: 25, main: "nodeStatusUpdateFrequency: 9s"}, "nodeStatusUpdateFrequency: 4s", `nodeStatusReportFrequency="9s" nodeStatusUpdateFrequency="4s"`},
		"no --config":           {host{version: 25}, "readOnlyPort: 0", open + "readOnlyPort=0"},
		"no --config from 1.26": {host{version: 29}, "maxPods: 5", open + "evictionHard={} maxPods=5 readOnlyPort=10255"},
	} {
		assert.Equal(t, row.want, show(row.host.setup(t).MergedCopy(wanted(t, row.fields, ""))), name)
	}
}
