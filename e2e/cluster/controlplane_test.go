//go:build e2e && e2e_all

package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

const (
	kubernetesVersion = "1.34.3"
	// apiAddress is where a guest finds the API server, and all that it can reach.
	apiAddress = "10.0.2.100"
)

// controlPlane listens on loopback only. It has no path to the kubelets, so logs are read in the guests.
type controlPlane struct {
	dir, port, kubectlPath string
	tokens                 map[string]string // by node name, or "admin"
}

func startControlPlane(t *testing.T, nodes ...string) *controlPlane {
	t.Helper()
	bin := guest.Conda(t, "kubernetes-server", kubernetesVersion)
	c := &controlPlane{
		dir: t.TempDir(), port: freePort(t), tokens: map[string]string{"admin": rand.Text()},
		kubectlPath: filepath.Join(guest.Conda(t, "kubernetes-client", kubernetesVersion), "kubectl"),
	}
	// One self-signed certificate serves the API and signs service accounts' tokens.
	key, cert := filepath.Join(c.dir, "key"), filepath.Join(c.dir, "cert")
	output(t, command(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1",
		"-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1,IP:"+apiAddress, "-keyout", key, "-out", cert))
	users := c.tokens["admin"] + ",admin,admin,system:masters\n"
	for _, node := range nodes {
		c.tokens[node] = rand.Text()
		users += fmt.Sprintf("%s,system:node:%s,%[2]s,system:nodes\n", c.tokens[node], node)
	}
	admin := "--kubeconfig=" + writeFile(t, c.dir, "kubeconfig", c.kubeconfig(t, "admin", "127.0.0.1:"+c.port))

	etcd, peer := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	serve(t, "etcd", "--data-dir="+filepath.Join(c.dir, "etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	serve(t, filepath.Join(bin, "kube-apiserver"), "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+c.port,
		"--advertise-address="+apiAddress, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--token-auth-file="+writeFile(t, c.dir, "users", users),
		"--service-account-issuer=https://example.com", "--service-account-key-file="+cert, "--service-account-signing-key-file="+key,
		"--authorization-mode=Node,RBAC", "--allow-privileged",
		"--feature-gates=SizeBasedListCostEstimate=false") // Debian's etcd is too old for it
	eventually(t, "the API server", func() bool { return c.kubectl("get", "--raw=/readyz").Run() == nil })
	serve(t, filepath.Join(bin, "kube-controller-manager"), admin, "--secure-port=0", "--leader-elect=false",
		"--controllers=daemonset,garbagecollector,namespace,nodelifecycle,serviceaccount")
	serve(t, filepath.Join(bin, "kube-scheduler"), admin, "--secure-port=0", "--leader-elect=false")
	return c
}

func (c *controlPlane) kubeconfig(t *testing.T, user, server string) string {
	t.Helper()
	cert, err := json.Marshal([]byte(readFile(t, c.dir, "cert")))
	require.NoError(t, err)
	return fmt.Sprintf(`apiVersion: v1
kind: Config
clusters: [{name: e2e, cluster: {server: "https://%s", certificate-authority-data: %s}}]
users: [{name: e2e, user: {token: %q}}]
contexts: [{name: e2e, context: {cluster: e2e, user: e2e, namespace: nodeboot}}]
current-context: e2e
`, server, cert, c.tokens[user])
}

func (c *controlPlane) kubectl(args ...string) *exec.Cmd {
	return exec.Command(c.kubectlPath, append([]string{
		"--kubeconfig=" + filepath.Join(c.dir, "kubeconfig"), "--cache-dir=" + filepath.Join(c.dir, "cache"), "--request-timeout=1m",
	}, args...)...)
}

// deploy applies the shipped base through an overlay like the one in the docs. extra is more of that overlay.
func (c *controlPlane) deploy(t *testing.T, settings, extra string) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "nodeboot"), os.DirFS(filepath.Join(project, "images/kubernetes"))))
	writeFile(t, dir, "node.yaml", guest.Document(settings))
	writeFile(t, dir, "kustomization.yaml", `resources: [nodeboot/base]
images: [{name: example.com/nodeboot, newTag: e2e}]
configMapGenerator: [{name: nodeboot, namespace: nodeboot, behavior: replace, files: [node.yaml]}]
`+extra)
	output(t, c.kubectl("apply", "--warnings-as-errors", "--kustomize", dir))
}

// rolledOut is what "kubectl rollout status" waits for.
func (c *controlPlane) rolledOut() bool {
	return c.kubectl("rollout", "status", "daemonset/nodeboot", "--timeout=5s").Run() == nil
}

// object is the part of a pod or a node that the scenarios look at.
type object struct {
	Metadata struct{ Name, UID string }
	Spec     struct{ NodeName string }
	Status   struct {
		Conditions []struct{ Type, Status string }
		Capacity   struct{ Pods string }
	}
}

func (o object) ready() bool {
	for _, condition := range o.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.Status == "True"
		}
	}
	return false
}

// list returns the "pods" or the "nodes", by the name of their node.
func (c *controlPlane) list(t *testing.T, kind string) map[string]object {
	t.Helper()
	var list struct{ Items []object }
	require.NoError(t, json.Unmarshal([]byte(output(t, c.kubectl("get", kind, "--output=json"))), &list))
	byNode := map[string]object{}
	for _, o := range list.Items {
		if kind == "nodes" {
			o.Spec.NodeName = o.Metadata.Name
		}
		byNode[o.Spec.NodeName] = o
	}
	return byNode
}

// events returns the messages of the events about an object.
func (c *controlPlane) events(t *testing.T, o object) string {
	t.Helper()
	return output(t, c.kubectl("get", "events", "--field-selector=involvedObject.uid="+o.Metadata.UID, "--output=jsonpath={.items[*].message}"))
}
