//go:build e2e && e2e_all

package images

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// offline runs a command with loopback as its only network, so that Packer can reach no cloud.
func offline(t *testing.T, dir string, command ...string) (string, error) {
	t.Helper()
	need(t, "ip", "iproute2")
	return try(t, dir, `[ "$(id -u)" = 0 ] || user=--map-root-user
		export CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true
		exec unshare --net ${user-} sh -ec 'ip link set lo up; exec "$@"' sh "$@"`, command...)
}

// needBuilders fails unless packer is the one with both builders built in. A newer one must download them.
func needBuilders(t *testing.T) {
	t.Helper()
	need(t, "packer", "packer")
	need(t, "ssh-keygen", "openssh-client")
	version, err := offline(t, top, "packer", "version")
	require.NoError(t, err, version)
	require.Contains(t, version, "v1.6.", "put Debian 12's packer first on PATH")
}

// templates returns a copy of images/packer for a test to edit.
func templates(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(top+"/images/packer")))
	return dir
}

func TestTemplatesAreValid(t *testing.T) {
	needBuilders(t)
	out, err := offline(t, top, "make", "validate-images")
	require.NoError(t, err, out)
	assert.Contains(t, out, "amazon-ebs.node is valid")
	assert.Contains(t, out, "qemu.node is valid")
}

func TestAMisspeltArgumentIsNotValid(t *testing.T) {
	needBuilders(t)
	for file, argument := range map[string]string{
		"ami.pkr.hcl": "ami_description", "qemu.pkr.hcl": "shutdown_command", "build.pkr.hcl": "execute_command",
	} {
		dir := templates(t)
		write(t, filepath.Join(dir, file), strings.Replace(read(t, dir, file), argument, argument+"s", 1))
		out, err := offline(t, dir, "./validate.sh")
		require.Error(t, err, out)
		assert.Contains(t, out, `"`+argument+`s" is not expected`)
	}
}

// Without its plugins, a current Packer can check everything but the two source blocks' arguments.
func TestCurrentPackerAcceptsTheTemplates(t *testing.T) {
	packer := filepath.Join(guest.Conda(t, "packer", "1.15.1"), "packer")
	dir := templates(t)
	accepts := func(args ...string) {
		out, err := offline(t, dir, append([]string{packer}, args...)...)
		require.NoError(t, err, out)
	}
	accepts("fmt", "-check", "-diff", ".")
	accepts("validate", "-syntax-only", ".")

	sh(t, dir, "rm plugins.pkr.hcl ami.pkr.hcl qemu.pkr.hcl; touch nodeboot.deb")
	build := regexp.MustCompile(`sources = .*`).ReplaceAllString(read(t, dir, "build.pkr.hcl"), `sources = ["source.null.node"]`)
	write(t, filepath.Join(dir, "build.pkr.hcl"), build+`source "null" "node" { communicator = "none" }`+"\n")
	accepts("validate", "-var", "package=nodeboot.deb", "-var", "ssh_username=debian", ".")
}

// No Packer that the tests have knows these arguments, so this is all that guards them.
func TestAMIRequiresIMDSv2(t *testing.T) {
	ami := read(t, top, "images/packer/ami.pkr.hcl")
	assert.Regexp(t, `(?m)^  imds_support += "v2\.0"$`, ami)
	assert.Regexp(t, `(?m)^  metadata_options \{[^}]*http_tokens += "required"$`, ami)
}
