package kubelet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDeliver(t *testing.T) {
	for name, row := range map[string]struct {
		host                   host
		config, args           string
		fields, flags, problem string
	}{
		"flags become fields":          {host: host{version: 30}, args: "--max-pods=58 --read-only-port=0 --kube-reserved=cpu=1", fields: `kubeReserved.cpu="1" maxPods=58 readOnlyPort=0`},
		"flags alone":                  {host: host{version: 30}, args: "--node-labels=a=b --v=2 --node-labels=c=d --node-ip=::1", flags: "--node-ip=::1 --node-labels=a=b,c=d --v=2"},
		"no field yet":                 {host: host{version: 22}, args: "--register-with-taints=a=b:NoSchedule,c:NoExecute", flags: "--register-with-taints=a=b:NoSchedule,c:NoExecute"},
		"hard thresholds":              {host: host{version: 30}, config: "evictionHard: {pid.available: 5%}", args: "--eviction-hard=memory.available<1Gi", flags: "--eviction-hard=memory.available<1Gi,pid.available<5%"},
		"thresholds as fields":         {host: host{version: 30}, config: "evictionHard: {pid.available: 5%}", fields: `evictionHard.pid.available="5%"`},
		"real zeros":                   {host: host{version: 32}, args: "--streaming-connection-idle-timeout=0 --enforce-node-allocatable=", flags: "--enforce-node-allocatable= --streaming-connection-idle-timeout=0s"},
		"pasted zeros":                 {host: host{version: 30}, config: "syncFrequency: 0s", problem: "^warning.*not set"},
		"relative path":                {host: host{version: 25}, args: "--pod-manifest-path=pods", flags: "--pod-manifest-path=pods"},
		"frequency in a copy":          {host: host{version: 29}, args: "--node-status-update-frequency=4s", flags: "--node-status-update-frequency=4s"},
		"frequency in a drop-in":       {host: host{version: 30}, args: "--node-status-update-frequency=4s", fields: `nodeStatusUpdateFrequency="4s"`},
		"after the host's flag":        {host: host{version: 30, args: "--max-pods=5"}, args: "--max-pods=58", flags: "--max-pods=58"},
		"other keys in a file":         {host: host{version: Newest, main: "{cpuManagerPolicy: static, reservedSystemCPUs: 0, cpuManagerPolicyOptions: {z: 1}}"}, args: "--cpu-manager-policy-options=a=1,b=2", flags: "--cpu-manager-policy-options=a=1 --cpu-manager-policy-options=b=2"},
		"the same keys in a file":      {host: host{version: 30, main: "kubeReserved: {cpu: 1}"}, args: "--kube-reserved=cpu=2", fields: `kubeReserved.cpu="2"`},
		"gates merge anyway":           {host: host{30, "featureGates: {A: true}", nil, "--feature-gates=B=true"}, args: "--feature-gates=C=true", fields: "featureGates.C=true"},
		"gate for a flag":              {host: host{version: 24}, args: "--seccomp-default --feature-gates=SeccompDefault=true", flags: "--feature-gates=SeccompDefault=true --seccomp-default=true"},
		"list already given":           {host: host{30, "kubeReservedCgroup: /k", nil, "--enforce-node-allocatable=pods"}, args: "--enforce-node-allocatable=pods,kube-reserved", flags: "--enforce-node-allocatable=kube-reserved"},
		"list only grows":              {host: host{version: 30, args: "--cluster-dns=a"}, args: "--cluster-dns=b", flags: "--cluster-dns=b", problem: "^warning.*adds to the same flag at unit:1"},
		"shadowed":                     {host: host{version: 30, args: "--v=1 --max-pods=5"}, config: "maxPods: 58", problem: "^node.yaml:1: kubelet.config.maxPods.*--max-pods .unit:2"},
		"shadowed harmlessly":          {host: host{version: 30, args: "--max-pods=58"}, config: "maxPods: 58", fields: "maxPods=58"},
		"shadowed with its map":        {host: host{version: 30, args: "--kube-reserved=cpu=1"}, config: "kubeReserved: {pid: 1}", problem: "^node.*--kube-reserved .unit:1"},
		"shadowed by a drop-in":        {host: host{29, "{}", []string{"maxPods: 5"}, ""}, config: "maxPods: 58", problem: "^node.*drop-in /d/a.conf:1"},
		"after a drop-in":              {host: host{29, "{}", []string{"maxPods: 5"}, ""}, args: "--max-pods=58", flags: "--max-pods=58"},
		"resolvConf missed":            {host: host{version: 31}, config: "resolvConf: /r", flags: "--resolv-conf=/r"},
		"resolvConf in a copy":         {host: host{version: 29}, config: "resolvConf: /r", fields: `resolvConf="/r"`},
		"no line breaks in flags":      {host: host{version: 31}, config: `resolvConf: "/r\nX=1"`, problem: "cannot carry"},
		"no commas in pairs":           {host: host{version: 30, args: "--manifest-url-header=A:1"}, config: "staticPodURLHeader: {B: ['x,C:y']}", args: "--manifest-url-header=D:2", problem: "cannot carry"},
		"flush frequency":              {host: host{version: 25}, config: "logging: {flushFrequency: 1s}", fields: "logging.flushFrequency=1000000000"},
		"parallel pulls":               {host: host{version: 30}, config: "maxParallelImagePulls: 5", fields: "maxParallelImagePulls=5 serializeImagePulls=false"},
		"serial on purpose":            {host: host{version: 30, main: "serializeImagePulls: true"}, config: "maxParallelImagePulls: 5", problem: "^node.*would exit"},
		"nothing enforced":             {host: host{version: 32, main: "enforceNodeAllocatable: []"}, config: "maxPods: 5", fields: "enforceNodeAllocatable=[] maxPods=5"},
		"grace from the host":          {host: host{version: 30, main: "evictionSoftGracePeriod: {pid.available: 1m}"}, config: "evictionSoft: {pid.available: 5%}", fields: `evictionSoft.pid.available="5%"`},
		"grace from nowhere":           {host: host{version: 30}, config: "{evictionSoft: {pid.available: 5%}, maxPods: 5}", fields: "maxPods=5", problem: "^node.*would exit"},
		"the host's gate is off":       {host: host{version: 30, args: "--feature-gates=GracefulNodeShutdown=false"}, config: "shutdownGracePeriod: 45s", problem: "^node.*unit:1 turns off"},
		"CPU from the host":            {host: host{version: 30, main: "kubeReserved: {cpu: 70m}"}, config: "cpuManagerPolicy: static", fields: `cpuManagerPolicy="static"`},
		"CPU from nowhere":             {host: host{version: 30}, config: "{cpuManagerPolicy: static, maxPods: 5}", fields: "maxPods=5", problem: "^node.*some CPU.*would exit"},
		"the host's policy starved":    {host: host{30, "{cpuManagerPolicy: static, kubeReserved: {cpu: 1}}", nil, ""}, config: "kubeReserved: {cpu: 0}", problem: "^node.*some CPU"},
		"the host's memory unbalanced": {host: host{30, "{memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]}", nil, ""}, config: "kubeReserved: {memory: 1Mi}", problem: "^node.*to be 101Mi"},
		"the host's own conflict":      {host: host{version: 30, main: "imageGCHighThresholdPercent: 5"}, config: "maxPods: 5", fields: "maxPods=5"},
	} {
		t.Run(name, func(t *testing.T) {
			delivery, report := row.host.setup(t).Deliver(wanted(t, row.config, row.args), row.host.version < 30)
			assert.Equal(t, row.fields, show(delivery.Fields))
			assert.Equal(t, row.flags, showArgs(delivery.Args))
			if row.problem == "" {
				assert.Empty(t, report)
			} else {
				assertProblems(t, report, row.problem)
			}
		})
	}
}

func TestDeliveryMeansTheSameAsPassingTheFlagsLast(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	compared := 0
	for range 3000 {
		// Few flags, so that the host and the user often meet on one.
		v := pick(r, Version(22), 25, 29, 30, 31, 32, 37)
		pool := slices.DeleteFunc(Flags(), func(f Flag) bool { return f.Field == "" || !f.In(v) || r.IntN(20) > 0 })
		sample := func(keep func(Flag) bool) []Arg {
			var args []Arg
			for _, f := range pool {
				if keep(f) && r.IntN(2) == 0 {
					args = append(args, Arg{Name: f.Name, Value: sampleValue(r, f)})
				}
			}
			return args
		}
		all := func(Flag) bool { return true }
		s := Setup{Version: v, Main: hostFile(t, "/c.yaml", string(Render(Entries(sample(all)))))}
		s.Args = sample(func(f Flag) bool { return f.syntax != asList && f.syntax != asMemory }) // a repeated item is dropped on purpose
		user := sample(all)

		delivery, report := s.Deliver(Entries(user), v < 30)
		if len(report) > 0 {
			continue
		}
		delivery.Fields = hostFile(t, "ours", string(Render(delivery.Fields))).Entries
		raw := s.With(Delivery{Args: user}, false)
		require.Equal(t, show(winners(raw.Effective())), show(winners(s.With(delivery, v < 30).Effective())),
			"%v with %s and %s, then %s", v, show(s.Main.Entries), showArgs(s.Args), showArgs(user))
		compared++
	}
	assert.Greater(t, compared, 2000)
}

// The time for each entry must not grow with their number.
func BenchmarkManyEntries(b *testing.B) {
	for name, arg := range map[string]string{
		"gates": "--feature-gates=Gate%d=true", "unknown flags": "--flag-%d=1", "labels": "--node-labels=l%d=a",
		"list": "--cluster-dns=%d", "bad options": "--qos-reserved=o%d=1",
		"soft thresholds": "--eviction-soft=s%d<1", "headers": "--manifest-url-header=H%d:a",
	} {
		for _, n := range []int{1900, 19000} {
			var typed []string
			for i := range n {
				typed = append(typed, fmt.Sprintf(arg, i))
			}
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					entries, _ := DecodeArgs(texts("node.yaml", typed...))
					Target{Version: 34, Gates: fieldKeys()}.Check(entries)
					file := File{Entries: entries}
					s := Setup{Version: 29, Main: &file, DropIns: []File{file}, Args: ParseCommandLine(texts("unit", typed[:n/2]...))}
					delivery, _ := s.Deliver(entries, true)
					Render(s.MergedCopy(delivery.Fields))
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/entry")
			})
		}
	}
}

func TestDeliverToAHostThatIsYetToGetItsSettings(t *testing.T) {
	delivery, report := Setup{Version: 34, Pending: true}.Deliver(wanted(t, "{cpuManagerPolicy: static, evictionSoft: {pid.available: 5%}}", ""), false)
	assert.Equal(t, `cpuManagerPolicy="static"`, show(delivery.Fields))
	assertProblems(t, report, "evictionSoftGracePeriod")
}
