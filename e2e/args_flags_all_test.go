//go:build e2e && e2e_all

package e2e

// awkward has all that a shell, a unit file, an environment file or YAML could take for more than text.
const awkward = `a b"c'd 100%h $HOME ${HOME} \n #e: f`

// tunedFields are a host's own settings, for broadFlags to collide with.
const tunedFields = `
clusterDNS: [10.9.9.9]
evictionHard: {memory.available: 70Mi, imagefs.available: 2%}
evictionMinimumReclaim: {memory.available: 1Mi}
featureGates: {MemoryQoS: false, QOSReserved: false}
imageMinimumGCAge: 9m
kubeReserved: {cpu: 10m, pid: "100"}
podsPerCore: 70
readOnlyPort: 10255
registryPullQPS: 9
runtimeRequestTimeout: 0s
serializeImagePulls: true
`

var tunedHost = kubeletHost{
	name:   "kubeadm's unit with fields and flags of its own",
	fields: tunedFields,
	flags: []string{
		"--max-pods=20", "--provider-id=host", "--system-reserved=cpu=10m,pid=100", "--node-labels=pool=a,zone=b",
		"--allowed-unsafe-sysctls=kernel.sem", "--feature-gates=CPUManagerPolicyAlphaOptions=true", "--event-qps=3",
	},
}

// broadFlags are valid from 1.25 to 1.34.
var broadFlags = []string{
	// Text. tunedHost's flag keeps the first on the command line, and the second goes in a file.
	"--provider-id=" + awkward,
	"--volume-plugin-dir=/var/lib/plugins/" + awkward,

	// Maps, which replace the host's. Feature gates alone are merged.
	"--eviction-hard=memory.available<50Mi,nodefs.available<1%",
	"--eviction-minimum-reclaim=memory.available=10Mi,nodefs.available=1%",
	"--eviction-soft=memory.available<60Mi",
	"--eviction-soft-grace-period=memory.available=90s",
	"--feature-gates=QOSReserved=true,CustomCPUCFSQuotaPeriod=true",
	"--kube-reserved=cpu=50m,memory=64Mi",
	"--manifest-url-header=X-Pool:a,X-Pool:b",
	"--qos-reserved=memory=50%",
	"--system-reserved=memory=32Mi",

	// Lists, which replace a file's and add to a flag's.
	"--allowed-unsafe-sysctls=net.core.somaxconn,kernel.msg*",
	"--cluster-dns=10.0.0.10",
	"--cluster-dns=10.0.0.11",
	"--register-with-taints=dedicated=db:NoSchedule,spot:NoExecute",
	"--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",

	// Zeros, some of which a file would take for unset.
	"--authentication-token-webhook-cache-ttl=0s",
	"--authorization-webhook-cache-unauthorized-ttl=0",
	"--cpu-cfs-quota=false",
	"--enable-controller-attach-detach=false",
	"--enforce-node-allocatable=",
	"--event-burst=0",
	"--event-qps=0",
	"--eviction-pressure-transition-period=0s",
	"--fail-swap-on=false",
	"--kube-api-qps=0",
	"--minimum-image-ttl-duration=0s",
	"--node-status-max-images=0",
	"--oom-score-adj=0",
	"--pods-per-core=0",
	"--read-only-port=0",
	"--register-node=false",
	"--registry-qps=0",
	"--resolv-conf=",
	"--serialize-image-pulls=false",
	"--streaming-connection-idle-timeout=0",

	// Flags that have no field.
	"--hostname-override=worker",
	"--housekeeping-interval=30s",
	"--node-labels=pool=c",

	"--address=127.0.0.1",
	"--authorization-webhook-cache-authorized-ttl=7m",
	"--cluster-domain=cluster.example",
	"--container-log-max-files=3",
	"--container-log-max-size=20Mi",
	"--contention-profiling",
	"--cpu-cfs-quota-period=50ms",
	"--cpu-manager-reconcile-period=15s",
	"--eviction-max-pod-grace-period=40",
	"--file-check-frequency=25s",
	"--hairpin-mode=none",
	"--http-check-frequency=1m30s",
	"--image-gc-high-threshold=95",
	"--image-gc-low-threshold=90",
	"--kube-api-burst=33",
	"--kube-api-content-type=application/json",
	"--log-flush-frequency=7s",
	"--max-open-files=500000",
	"--max_pods=58",
	"--node-status-update-frequency=20s",
	"--pod-cidr=10.1.0.0/24",
	"--pod-max-pids=4096",
	"--registry-burst=20",
	"--runtime-request-timeout=3m",
	"--sync-frequency=2m",
	"--tls-min-version=VersionTLS12",
	"--topology-manager-scope=pod",
	"--v=1",
	"--volume-stats-agg-period=2m",
}
