//go:build e2e && e2e_all

package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/e2e/local"
	"github.com/nodeboot/nodeboot/internal/host/hosttest"
)

const stockDocument = `prerequisites: true
kernel:
  modules: {ip_vs: {}, nf_conntrack: {hashsize: 32768}}
  transparentHugePages: never
  hugePages: {2Mi: 16}
sysctls: {net.ipv4.vs.conntrack: 1, vm.swappiness: null, vm.max_map_count: null}
containerd: {sandboxImage: ` + guest.Image + `}
node:
  labels: {pool: db, topology.kubernetes.io/zone: {from: zone}, team: {from: "tag:Team"}}
  taints: {dedicated: "db:NoSchedule"}
  ip: {subnet: 10.0.2.0/24}
  providerID: auto
  reserved: eks
kubelet: {config: {maxPods: 58}}
`

// The cloud's part of the user-data brings the network up, and joins.
const joinCloudConfig = `#cloud-config
bootcmd:
  - modprobe virtio_net && ip address add 10.0.2.15/24 dev eth0 && ip link set eth0 up
runcmd:
  - kubeadm join --discovery-file /etc/discovery.conf >/root/join.log 2>&1; echo "exit $?" >>/root/join.log
`

const joinObjects = `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, data: {kubeconfig: %q}}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: kubeadm-config, namespace: kube-system}
  data: {ClusterConfiguration: "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v` + kubernetesVersion + `\n"}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: kubelet-config, namespace: kube-system}
  data: {kubelet: "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncgroupDriver: systemd\nmakeIPTablesUtilChains: false\n"}
`

// stockNode is Debian with Kubernetes's packages and Docker's containerd, and a swap file. Its image has two baked sysctls.
func stockNode(t *testing.T, c *controlPlane) guest.Options {
	t.Helper()
	swap := local.Write(t, t.TempDir(), "swap", strings.Repeat("x", 16<<20)) // zeros would become holes, which swapon refuses
	local.Run(t, "mkswap", "--force", swap)
	baked := hosttest.Tree(t, "", map[string]string{"/etc/nodeboot/conf.d/image.yaml": guest.Document("sysctls: {vm.swappiness: 7, vm.max_map_count: 77777}")})
	local.Run(t, local.Build(t, "./cmd/nodeboot"), "apply", "--root", baked.Dir)
	options := c.nodeOptions(t, "node", guest.Trixie, guest.Installed(t).With(guest.Enabled()))
	options.CloudInit = true
	options.Drives = []guest.Drive{{Label: "config-2", Files: map[string]string{
		"openstack/latest/meta_data.json": `{"uuid": "first", "availability_zone": "nova-2", "meta": {"Team": "data"}}`,
		"openstack/latest/user_data": local.Run(t, local.Build(t, "./cmd/nodeboot"), "pack", "--for", "openstack",
			local.Write(t, t.TempDir(), "node.yaml", guest.Document(stockDocument)), local.Write(t, t.TempDir(), "join.yaml", joinCloudConfig)),
	}}}
	delete(options.Files, guest.KubeletWantsPath)
	delete(options.Files, "/etc/kubernetes/kubelet.conf")
	options.Files = options.Files.With(guest.Files{
		"/usr/bin/kubeadm":            guest.HostProgram(filepath.Join(filepath.Dir(guest.Kubelet(t, "1.34")), "kubeadm")),
		"/etc/discovery.conf":         guest.Text(c.kubeconfig(t, "admin", apiAddress+":6443")),
		guest.KubeletConfigPath:       guest.Absent(),
		"/etc/containerd/config.toml": guest.Text("# As Docker's package has it.\ndisabled_plugins = [\"cri\"]\n"),
		"/etc/default/kubelet":        guest.Text("KUBELET_EXTRA_ARGS=\n"),
		"/usr/lib/systemd/system/kubelet.service.d/20-join.conf": guest.Text(
			"[Service]\nEnvironment=\"KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf\"\n"),
		"/swapfile":                  guest.Text(local.Read(t, swap)),
		"/etc/fstab":                 guest.Text("/dev/vda / ext4 defaults 0 0\n/swapfile none swap sw 0 0\n"),
		"/etc/sysctl.d/10-host.conf": guest.Text("vm.swappiness = 33\n"),
	})
	for _, path := range []string{"/etc/nodeboot/conf.d/image.yaml", "/etc/sysctl.d/zz-nodeboot.conf", "/var/lib/nodeboot/state.json"} {
		options.Files[path] = guest.Text(local.Read(t, baked.Dir, path))
	}
	return options
}

func TestAStockMachineJoinsWithOneDocument(t *testing.T) {
	c := startControlPlane(t, "node")
	clusterInfo, _, _ := strings.Cut(c.kubeconfig(t, "admin", apiAddress+":6443"), "users:")
	c.sh(t, c.dir, "kubectl create -f "+local.Write(t, c.dir, "objects.yaml", fmt.Sprintf(joinObjects, strings.Replace(clusterInfo, "name: e2e", `name: ""`, 1))))
	g := guest.Boot(t, stockNode(t, c))
	show := func(path string) string {
		return strings.TrimSpace(c.sh(t, c.dir, "kubectl get node node --ignore-not-found -o 'jsonpath="+path+"'"))
	}
	assertReady := func(t *testing.T) {
		boot := g.Sh("cat /proc/sys/kernel/random/boot_id")
		eventually(t, "the node to be Ready", func() bool {
			return show(`{.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}`) == boot+" True"
		})
		result := g.Run("nodeboot verify --wait 3m")
		assert.Zero(t, result.Code, result.String())
		assert.Equal(t, "1\n1\n1\n32768\n16\nalways madvise [never]", g.Sh(`wc -l </proc/swaps; sysctl -n net.bridge.bridge-nf-call-iptables net.ipv4.vs.conntrack
			cd /sys; cat module/nf_conntrack/parameters/hashsize /proc/sys/vm/nr_hugepages kernel/mm/transparent_hugepage/enabled`))
		assert.False(t, g.Exists("/etc/systemd/system/nodeboot-hugepages.service"), "the boot unit reserves them")
	}

	g.Step("kubeadm joins it with no preflight check ignored", func(t *testing.T) {
		require.Contains(t, g.ReadFile("/root/join.log"), "exit 0", g.Journal("nodeboot"))
		assert.Contains(t, g.Sh("journalctl -b -q -o cat -t nodeboot"), "turn swap off on /swapfile")
		assertReady(t)
		assert.Equal(t, "db nova-2 data 10.0.2.15 openstack:///first db NoSchedule 58 940m 32Mi", show(
			`{.metadata.labels.pool} {.metadata.labels.topology\.kubernetes\.io/zone} {.metadata.labels.team} {.status.addresses[0].address} {.spec.providerID} `+
				`{.spec.taints[?(@.key=="dedicated")].value} {.spec.taints[?(@.key=="dedicated")].effect} `+
				`{.status.allocatable.pods} {.status.allocatable.cpu} {.status.allocatable.hugepages-2Mi}`))
		var capacity, allocatable int
		_, err := fmt.Sscanf(show("{.status.capacity.memory} {.status.allocatable.memory}"), "%dKi %dKi", &capacity, &allocatable)
		require.NoError(t, err)
		assert.Equal(t, (893+100+32)<<10, capacity-allocatable, "the reservation, the eviction threshold and the huge pages")
	})

	g.Step("a baked sysctl that the document dropped is back, or is named", func(t *testing.T) {
		assert.Equal(t, "33", g.Sh("sysctl -n vm.swappiness"))
		assert.Contains(t, g.Console(), "vm.max_map_count is no longer set, but keeps the value 77777")
	})

	g.Step("after a reboot, systemd's own files have done all but the huge pages", func(t *testing.T) {
		g.Reboot()
		assertReady(t)
		assert.Regexp(t, `^made a change: revision \w+ \(image.yaml, user-data\): set /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages$`,
			g.Sh("journalctl -b -q -o cat -t nodeboot | grep 'made a change'"))
	})

	g.Step("revert gives back the original files", func(t *testing.T) {
		result := g.Run("systemctl stop kubelet; nodeboot revert --timeout 5m")
		require.Zero(t, result.Code, result.String())
		assert.Empty(t, g.Run("find /etc -name '*nodeboot*' ! -path '/etc/nodeboot' ! -path /etc/default/nodeboot").Stdout)
		assert.Equal(t, "0", g.Sh("cat /proc/sys/vm/nr_hugepages"))
		assert.Contains(t, g.Sh("cat /proc/modules"), "ip_vs", "it unloads nothing")
	})
}
