//go:build e2e && e2e_all

package cluster

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/e2e/local"
	"github.com/nodeboot/nodeboot/internal/manual"
)

// try runs a script as the cluster's administrator, with kubectl and nodeboot on the PATH.
func (c *controlPlane) try(t *testing.T, dir, script string) (string, error) {
	t.Helper()
	return local.Try(t, dir, `export PATH="$1:$PATH" KUBECONFIG="$2/kubeconfig" KUBECACHEDIR="$2/cache"; timeout 6m sh -ec "$3"`, c.path, c.dir, script)
}

// sh is try for a script that must succeed.
func (c *controlPlane) sh(t *testing.T, dir, script string) string {
	t.Helper()
	out, err := c.try(t, dir, script)
	require.NoError(t, err, "%s\n%s", script, out)
	return out
}

func (c *controlPlane) kubectl(t *testing.T, args string) string {
	t.Helper()
	return c.sh(t, c.dir, "kubectl "+args)
}

func (c *controlPlane) succeeds(t *testing.T, args string) bool {
	t.Helper()
	_, err := c.try(t, c.dir, "kubectl --request-timeout=1m "+args)
	return err == nil
}

// overlay makes the directory that the manual describes. extra is more of its kustomization.yaml.
func overlay(t *testing.T, settings, extra string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "nodeboot"), os.DirFS(filepath.Join(project, "images/kubernetes"))))
	local.Write(t, dir, "node.yaml", guest.Document(settings))
	local.Write(t, dir, "kustomization.yaml", manual.Example(t, "clusters.md", "resources:", standby, "", "registry.example.com/", "example.com/")+"\n"+extra)
	return dir
}

// deploy starts a roll-out, and does not wait for it.
func (c *controlPlane) deploy(t *testing.T, settings, extra string) {
	t.Helper()
	c.sh(t, overlay(t, settings, extra), "kubectl apply --warnings-as-errors --kustomize .")
}

func (c *controlPlane) rolledOut(t *testing.T) bool {
	t.Helper()
	return c.succeeds(t, "rollout status daemonset/nodeboot --timeout=5s")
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
	require.NoError(t, json.Unmarshal([]byte(c.kubectl(t, "get --output=json "+kind)), &list))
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
	return c.kubectl(t, "get events --output='jsonpath={.items[*].message}' --field-selector=involvedObject.uid="+o.Metadata.UID)
}
