//go:build e2e && e2e_all

package cluster

import (
	"debug/elf"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// imagePath is where a guest has the image.
const imagePath = "/var/lib/nodeboot.oci.tar"

// buildImage returns the image's bytes.
func buildImage(t *testing.T) string {
	t.Helper()
	output(t, command(t, "make", "-C", project, "container", "IMAGE=example.com/nodeboot:e2e"))
	return readFile(t, project, "dist/nodeboot.oci.tar")
}

func TestImageHoldsAProgramForEachArchitecture(t *testing.T) {
	image := writeFile(t, t.TempDir(), "image.tar", buildImage(t))
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			dir := t.TempDir()
			// skopeo checks every digest as it copies.
			output(t, command(t, "skopeo", "--override-arch", arch, "copy", "oci-archive:"+image+":e2e", "dir:"+dir))
			var manifest struct{ Layers []struct{ Digest string } }
			require.NoError(t, json.Unmarshal([]byte(readFile(t, dir, "manifest.json")), &manifest))
			require.Len(t, manifest.Layers, 1)
			layer := filepath.Join(dir, strings.TrimPrefix(manifest.Layers[0].Digest, "sha256:"))
			assert.Equal(t, "nodeboot\n", output(t, command(t, "tar", "-xvf", layer, "-C", dir)))

			program, err := elf.Open(filepath.Join(dir, "nodeboot"))
			require.NoError(t, err)
			assert.Equal(t, machine, program.Machine)
			assert.Nil(t, program.Section(".interp"), "the image has no loader")
			require.NoError(t, program.Close())
		})
	}
}
