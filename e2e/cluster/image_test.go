//go:build e2e && e2e_all

package cluster

import (
	"debug/elf"
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/e2e/local"
	"github.com/nodeboot/nodeboot/internal/manual"
)

// imagePath is where a guest has the image.
const imagePath = "/var/lib/nodeboot.oci.tar"

// buildImage returns the image's bytes.
func buildImage(t *testing.T) string {
	t.Helper()
	local.Run(t, "make", "-C", project, "container", "IMAGE=example.com/nodeboot:v1")
	return local.Read(t, project, "dist/nodeboot.oci.tar")
}

func startRegistry(t *testing.T) (address string) {
	t.Helper()
	address = "127.0.0.1:" + freePort(t)
	serve(t, "docker-registry", "serve", local.Write(t, t.TempDir(), "config.yml", "{version: 0.1, storage: {inmemory: {}}, http: {addr: '"+address+"'}}"))
	eventually(t, "the registry", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func TestImageHoldsAProgramForEachArchitecture(t *testing.T) {
	registry := startRegistry(t)
	local.Sh(t, project, manual.Example(t, "clusters.md", "make container", "docker://registry.example.com", "--dest-tls-verify=false docker://"+registry))
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			dir := t.TempDir()
			// skopeo checks every digest as it copies.
			local.Run(t, "skopeo", "--override-arch", arch, "copy", "--src-tls-verify=false", "docker://"+registry+"/nodeboot:v1", "dir:"+dir)
			var manifest struct{ Layers []struct{ Digest string } }
			require.NoError(t, json.Unmarshal([]byte(local.Read(t, dir, "manifest.json")), &manifest))
			require.Len(t, manifest.Layers, 1)
			layer := filepath.Join(dir, strings.TrimPrefix(manifest.Layers[0].Digest, "sha256:"))
			assert.Equal(t, "nodeboot\n", local.Run(t, "tar", "-xvf", layer, "-C", dir))

			program, err := elf.Open(filepath.Join(dir, "nodeboot"))
			require.NoError(t, err)
			assert.Equal(t, machine, program.Machine)
			assert.Nil(t, program.Section(".interp"), "the image has no loader")
			require.NoError(t, program.Close())
		})
	}
}

func TestADaemonSetForOnePool(t *testing.T) {
	dir := overlay(t, "shutdown: {gracePeriod: 2m}", manual.Example(t, "clusters.md", "namespace: nodeboot-db"))
	objects := local.Run(t, filepath.Join(guest.Conda(t, "kubernetes-client", kubernetesVersion), "kubectl"), "kustomize", dir)
	assert.Regexp(t, `nodeSelector:\n +kubernetes.io/os: linux\n +pool: db\n`, objects)
	assert.Equal(t, 3, strings.Count(objects, ": nodeboot-db\n"), "the namespace, and both objects in it")
}
