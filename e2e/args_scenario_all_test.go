//go:build e2e && e2e_all

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// mendedRKE2List is a real RKE2 node's list, after doing what validate says about it.
const mendedRKE2List = `
kubelet:
  args: |
    --protect-kernel-defaults=true --anonymous-auth=false
    --streaming-connection-idle-timeout=5m
    --eviction-hard=memory.available<250Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<15%
    --eviction-soft=memory.available<500Mi --eviction-soft-grace-period=memory.available=2m
    --kube-reserved=cpu=200m,memory=500Mi --system-reserved=cpu=200m,memory=500Mi
    --shutdownGracePeriod=105s --shutdownGracePeriodCriticalPods=60s
`

func TestKubeletArguments(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{Files: guest.Files{guest.KubeletWantsPath: guest.Absent()}})

	comparison{version: "1.30", host: tunedHost, args: broadFlags}.run(t, g)

	g.Step("the mended RKE2 list runs, with its lock and its sysctls", func(t *testing.T) {
		const client = "/root/client.pem" // the list turns anonymous access off
		g.WriteFile(client, selfSigned(t))
		kubeletHost{flags: []string{"--client-ca-file=" + client}}.install(g)
		// The kubelet before this one set these itself.
		g.Sh("sysctl vm.overcommit_memory=0 kernel.panic=0 kernel.panic_on_oops=0")
		require.Equal(t, "1048576", g.Sh("sysctl -n fs.nr_open"))

		g.Apply(guest.Document(mendedRKE2List + `
containerd: {limits: {nofile: 2097152}}
sysctls: {fs.inotify.max_user_instances: 8192, net.ipv4.ip_local_port_range: 20000 60000}`))

		assert.True(t, g.KubeletHoldsLock())
		assert.Equal(t, 105*time.Second, g.LogindDelay())
		assert.Equal(t, "0", g.Property("kubelet", "NRestarts"))
		assert.Equal(t, "1\n10\n1", g.Sh("sysctl -n vm.overcommit_memory kernel.panic kernel.panic_on_oops"))

		_, err := g.Get(configzURL)
		require.ErrorContains(t, err, "401")
		live := parseConfigz(t, g.Sh("curl -fsSk --cert "+client+" "+configzURL))
		assert.Subset(t, live, configz{
			"protectKernelDefaults": true, "streamingConnectionIdleTimeout": "5m0s",
			"evictionHard.memory.available": "250Mi", "evictionSoft.memory.available": "500Mi",
			"evictionSoftGracePeriod.memory.available": "2m", "kubeReserved.cpu": "200m", "systemReserved.memory": "500Mi",
			"shutdownGracePeriod": "1m45s", "shutdownGracePeriodCriticalPods": "1m0s",
		})
		assertExplains(t, g.Explain(), live, kubeletArgv(g))
	})

	g.Step("sysctls land, and a hard nofile raises fs.nr_open", func(t *testing.T) {
		assert.Equal(t, "8192\n20000\t60000\n2097152", g.Sh("sysctl -n fs.inotify.max_user_instances net.ipv4.ip_local_port_range fs.nr_open"))
		assert.Equal(t, "2097152:2097152", g.StartPod(guest.Pod{Name: "db"}).Nofile)
	})

	g.Step("verify finds a changed sysctl, and the next boot would mend it", func(t *testing.T) {
		g.Sh("sysctl fs.inotify.max_user_instances=128")
		verdict := g.Verify()
		assert.Equal(t, 1, verdict.Code)
		assert.Equal(t, "fail", verdict.Check("sysctls").Status)
		assert.Contains(t, verdict.Check("sysctls").Message, "fs.inotify.max_user_instances is 128, not 8192")

		g.Sh("systemctl restart systemd-sysctl")
		assertVerifies(t, g)
	})
}

// selfSigned returns a client's certificate, which is its own authority, and its key.
func selfSigned(t *testing.T) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "e2e"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

const configzURL = "https://127.0.0.1:10250/configz"

// configz holds the leaves of a kubelet's /configz, by dotted key.
type configz map[string]any

func parseConfigz(t *testing.T, body string) configz {
	t.Helper()
	var reply struct{ KubeletConfig map[string]any }
	require.NoError(t, json.Unmarshal([]byte(body), &reply))
	leaves := configz{}
	leaves.add("", reply.KubeletConfig)
	return leaves
}

func (c configz) add(prefix string, tree map[string]any) {
	for name, value := range tree {
		if inner, ok := value.(map[string]any); ok {
			c.add(prefix+name+".", inner)
		} else {
			c[prefix+name] = value
		}
	}
}
