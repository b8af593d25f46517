package kubelet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheck(t *testing.T) {
	for name, row := range map[string]struct {
		target       Target
		config, args string
		problem      string // a warning's begins with ^warning
		accepted     int
	}{
		"fine":                       {Target{Version: 30}, "maxPods: 58", "--node-ip=::1", "", 2},
		"json with no vmodule":       {Target{Version: 30}, "logging: {format: json, vmodule: []}", "", "", 2},
		"misspelt field":             {Target{Version: 30}, "maxPod: 58", "", "^node.yaml:1: kubelet.config.maxPod: unknown field.*Did you mean maxPods", 0},
		"misspelt inner field":       {Target{}, "authorization: {mod: Webhook}", "", "^node.*Did you mean mode", 0},
		"field indented too far":     {Target{}, "authorization: {maxPods: 5}", "", "indentation.*kubelet.config.maxPods", 0},
		"flag's name as a field":     {Target{}, "anonymous-auth: false", "", "Did you mean authentication.anonymous.enabled", 0},
		"flag alone as a field":      {Target{}, "nodeLabels: {a: b}", "", "--node-labels under kubelet.args", 0},
		"misspelt flag":              {Target{}, "", "--max-pod=5", "^node.*Did you mean --max-pods", 0},
		"misspelt signal":            {Target{}, "evictionHard: {memory.availble: 1Gi}", "", "Did you mean memory.available", 0},
		"unknown in the future":      {Target{Version: Newest + 1}, "novel: 1", "", "^warning.*unchecked", 1},
		"too new":                    {Target{Version: 29}, "podLogsDir: /l", "", "^node.*needs kubelet 1.30 or later, and this is 1.29", 0},
		"just new enough":            {Target{Version: 30}, "podLogsDir: /l", "", "", 1},
		"too new for some":           {Target{}, "podLogsDir: /l", "", "^warning.*1.30", 1},
		"map flag is reported once":  {Target{Version: 21}, "", "--cpu-manager-policy-options=a=1,b=2", "1.22", 0},
		"flag older than its field":  {Target{Version: 25}, "", "--container-runtime-endpoint=unix:///s", "", 1},
		"cleared list":               {Target{}, "shutdownGracePeriodByPodPriority: []", "", "", 1},
		"removed":                    {Target{Version: 26}, "", "--alsologtostderr", "^node.*removed in 1.26.*journal.*RKE2 still takes", 0},
		"not yet removed":            {Target{Version: 25}, "", "--alsologtostderr", "", 1},
		"removed for some":           {Target{}, "", "--alsologtostderr", "^warning.*1.26", 1},
		"removed in the future too":  {Target{Version: Newest + 1}, "", "--log-dir=/l", "^node.*1.26", 0},
		"consumed":                   {Target{Version: 30, Consumed: []string{"alsologtostderr"}}, "", "--alsologtostderr", "", 1},
		"removed value":              {Target{Version: 27}, "", "--cloud-provider=aws", "aws was removed in 1.27.*external", 0},
		"unlisted gate":              {Target{Version: 30, Gates: []string{"NodeSwap"}}, "", "--feature-gates=NodeSwap=true,NodeSwop=true", "^warning.*NodeSwop.*Did you mean NodeSwap", 1},
		"gate off by default":        {Target{Version: 29}, "imageMaximumGCAge: 1h", "", "^node.*ImageMaximumGCAge, which is off by default in kubelet 1.29", 0},
		"gate on by default":         {Target{Version: 30}, "imageMaximumGCAge: 1h", "", "", 1},
		"gate turned on":             {Target{Version: 29}, "imageMaximumGCAge: 1h", "--feature-gates=ImageMaximumGCAge=true", "", 2},
		"gate turned off":            {Target{Version: 30}, "shutdownGracePeriod: 45s", "--feature-gates=GracefulNodeShutdown=false", "^node.*turns off", 0},
		"gate not needed":            {Target{Version: 29}, "{imageMaximumGCAge: 0s, cpuCFSQuotaPeriod: 100ms}", "", "", 2},
		"gate perhaps in a file":     {Target{Version: 30}, "", "--cpu-cfs-quota-period=5ms", "^warning.*CustomCPUCFSQuotaPeriod", 1},
		"thresholds cross":           {Target{}, "imageGCLowThresholdPercent: 70", "--image-gc-high-threshold=70", `^node.*\(70\) is not below`, 0},
		"threshold crosses default":  {Target{}, "imageGCHighThresholdPercent: 70", "", `^warning.*\(80\)`, 1},
		"ages cross":                 {Target{Version: 30}, "{imageMaximumGCAge: 1m, imageMinimumGCAge: 1h}", "", "^node.*not above", 0},
		"soft with no grace":         {Target{}, "", "--eviction-soft=memory.available<1Gi", "^warning.*evictionSoftGracePeriod.memory.available", 1},
		"enforced with no cgroup":    {Target{}, "enforceNodeAllocatable: [pods, kube-reserved]", "", "^warning.*kubeReservedCgroup", 1},
		"port out of range":          {Target{}, "port: 70000", "", "^node.*1 to 65535", 0},
		"zero port as a flag":        {Target{}, "", "--port=0", "^node.*1 to 65535", 0},
		"zero port in a file":        {Target{}, "port: 0", "", "", 1},
		"role label":                 {Target{}, "", "--node-labels=node-role.kubernetes.io/worker=", "^node.*may not give itself", 0},
		"allowed labels":             {Target{}, "", "--node-labels=node.kubernetes.io/a=b,topology.kubernetes.io/zone=z,x.notk8s.io/a=b,kubernetes.io", "", 1},
		"invalid label":              {Target{}, "", "--node-labels='a=b c'", "not a valid label", 0},
		"thresholds turned off":      {Target{}, "", "--eviction-hard=memory.available<250Mi", "^warning.*nodefs.available, nodefs.inodesFree, imagefs.available", 1},
		"all thresholds given":       {Target{}, "", "--eviction-hard=memory.available<1Gi,nodefs.available<5%,nodefs.inodesFree<5%,imagefs.available<5%", "", 4},
		"static with no CPU":         {Target{}, "cpuManagerPolicy: static", "", "^warning.*cpuManagerPolicy: the static policy needs some CPU.*reservedSystemCPUs", 1},
		"static on a known host":     {Target{HostKnown: true}, "cpuManagerPolicy: static", "", "", 1},
		"static with a reservation":  {Target{}, "cpuManagerPolicy: static", "--kube-reserved=cpu=1", "", 2},
		"static memory alone":        {Target{}, "memoryManagerPolicy: Static", "", "^warning.*needs reservedMemory", 1},
		"reservations differ":        {Target{Version: 34}, "memoryManagerPolicy: Static", "--reserved-memory=0:memory=1Gi --kube-reserved=memory=1Gi", "^warning.*comes to 1Gi.*to be 1124Mi", 3},
		"sysctl of the whole host":   {Target{}, "allowedUnsafeSysctls: [net.*, vm.max_map_count]", "", `^node.*cannot take "vm.max_map_count"`, 0},
		"OpenSSL's name":             {Target{}, "", "--tls-cipher-suites=ECDHE-RSA-AES128-GCM-SHA256", "^node.*--tls-cipher-suites: .*TLS_ECDHE", 0},
		"factor above one":           {Target{Version: 34}, "memoryThrottlingFactor: 1.5", "", "^node.*at most 1", 0},
		"one bad option of two":      {Target{Version: 34}, "cpuManagerPolicy: static", "--reserved-cpus=0 --cpu-manager-policy-options=full-pcpus-only=true,x=true", `^node.*"x" is not an option`, 3},
		"option from the future":     {Target{Version: 36}, "cpuManagerPolicy: static", "--reserved-cpus=0 --cpu-manager-policy-options=x=true", "^warning.*depending on its version", 3},
		"fatal in later versions":    {Target{}, "", "--enforce-node-allocatable=pods,pods", "^warning.*depending on its version", 1},
		"removed gate":               {Target{Version: 28}, "featureGates: {KubeletCredentialProviders: true}", "", "^node.*KubeletCredentialProviders was removed in 1.28", 0},
		"gate removed for some":      {Target{}, "featureGates: {KubeletCredentialProviders: true}", "", "^warning.*removed in 1.28", 1},
		"locked gate":                {Target{Version: 34}, "featureGates: {NodeSwap: false}", "", "^node.*NodeSwap is locked from 1.34", 0},
		"locked gate, same value":    {Target{Version: 34}, "featureGates: {NodeSwap: true}", "", "", 1},
		"gate too new":               {Target{Version: 29}, "featureGates: {ImageVolume: true}", "", "^node.*ImageVolume needs kubelet 1.31", 0},
		"misspelt gate":              {Target{Version: 34}, "featureGates: {NodeSwop: true}", "", "^node.*Did you mean NodeSwap", 0},
		"gate of an untried version": {Target{Version: 36}, "featureGates: {Novel: true}", "", "^warning.*no feature gate Novel", 1},
		"gate perhaps gone":          {Target{Version: 36}, "featureGates: {SidecarContainers: true}", "", "^warning.*dropped.*since 1.34", 1},
		"gate gone or locked":        {Target{Version: 36}, "featureGates: {SidecarContainers: false}", "", "^node.*locked from 1.33", 0},
		"a vendor's gate":            {Target{Version: 34, Gates: []string{"Novel"}}, "featureGates: {Novel: true}", "", "", 1},
		"one threshold in a mapping": {Target{}, "evictionHard: {memory.available: 1Gi}", "", "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			accepted, report := row.target.Check(wanted(t, row.config, row.args))
			assert.Len(t, accepted, row.accepted)
			if row.problem == "" {
				assert.Empty(t, report)
			} else {
				assertProblems(t, report, row.problem)
			}
		})
	}
}

func TestCheckHostFlags(t *testing.T) {
	entries := Entries(hostArgs(`--config=/c --config-dir=/d --kubeconfig=/k --v=2 --cloud-provider=external
		--container-runtime-endpoint=unix:///s --pod-infra-container-image=pause --node-labels= --resolv-conf=`))
	accepted, report := Target{Version: 34}.Check(entries)
	assert.Empty(t, report)
	assert.Equal(t, entries, accepted)

	_, report = Target{Version: 35}.Check(append(entries, Entries(hostArgs("--shutdownGracePeriod=45s --max-pods=x"))...))
	assertProblems(t, report,
		"^unit:7: --pod-infra-container-image was removed in 1.35.*sandbox image",
		"^unit:2: --max-pods has a value that it cannot take",
		"^unit:1: --shutdownGracePeriod is a configuration field.*kubelet.config.shutdownGracePeriod")
}
