//go:build e2e && e2e_all

package images

import (
	"debug/elf"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPackages(t *testing.T) {
	need(t, "rpm", "rpm")
	need(t, "cpio", "cpio")
	need(t, "mandoc", "mandoc")
	src := string(snapshot(t))
	sh(t, src, "make packages")
	dist := filepath.Join(src, "dist/packages")
	commit := sh(t, src, "git rev-parse --short=12 HEAD")
	version := "0.0.0-20260102030405-" + commit

	clone := t.TempDir()
	sh(t, clone, `umask 077; git clone -q "$1" .`, src)

	t.Run("a clone builds the same bytes, later and with another umask and zone", func(t *testing.T) {
		sh(t, clone, "umask 077; TZ=Asia/Tokyo make packages")
		assert.Equal(t, read(t, dist, "SHA256SUMS"), read(t, clone, "dist/packages/SHA256SUMS"))
		assert.Equal(t, 6, strings.Count(sh(t, dist, "LC_ALL=C sha256sum --check SHA256SUMS"), ": OK"))
	})

	t.Run("go install knows the same version", func(t *testing.T) {
		// auto is Go's default, which a machine's GOFLAGS may have changed.
		assert.Contains(t, sh(t, clone, `GOBIN="$1" go install -buildvcs=auto ./cmd/nodeboot; "$1/nodeboot" version`, t.TempDir()), "nodeboot v"+version+" ")
	})

	for _, arch := range []struct {
		deb, rpm string
		machine  elf.Machine
	}{{"amd64", "x86_64", elf.EM_X86_64}, {"arm64", "aarch64", elf.EM_AARCH64}} {
		t.Run("the formats agree on "+arch.deb, func(t *testing.T) {
			name, dir := filepath.Join(dist, "nodeboot_"+version+"_linux_"+arch.deb), t.TempDir()
			identity := "nodeboot 0.0.0~20260102030405." + commit + "-1 "
			assert.Equal(t, identity+arch.deb, sh(t, dir, `dpkg-deb -W --showformat '${Package} ${Version} ${Architecture}' "$1.deb"`, name))
			assert.Equal(t, identity+arch.rpm, sh(t, dir, `rpm --dbpath "$PWD/db" -qp --qf '%{NAME} %{VERSION}-%{RELEASE} %{ARCH}' "$1.rpm"`, name))
			assert.Contains(t, sh(t, dir, `rpm --dbpath "$PWD/db" --checksig "$1.rpm"`, name), "digests OK")

			sh(t, dir, `mkdir deb rpm tar; dpkg-deb -x "$1.deb" deb; rpm2cpio "$1.rpm" | cpio -id -D rpm --no-absolute-filenames; tar -xpf "$1.tar.gz" -C tar`, name)
			const list = `cd "$1"; find . -type f -printf '%m ' -exec sha256sum {} \; | sort`
			assert.Equal(t, sh(t, dir, list, "tar"), sh(t, dir, list, "deb"))
			assert.Equal(t, sh(t, dir, list, "tar"), sh(t, dir, list, "rpm"))
			assert.Empty(t, sh(t, dir, "find deb/etc rpm/etc ! -type d"), "nothing is configured or enabled")

			binary, err := elf.Open(filepath.Join(dir, "tar/usr/bin/nodeboot"))
			require.NoError(t, err)
			assert.Equal(t, arch.machine, binary.Machine)
			require.NoError(t, binary.Close())
		})
	}

	t.Run("everything is in its place", func(t *testing.T) {
		root := t.TempDir()
		sh(t, root, `tar -xf "$1"/*amd64.tar.gz`, dist)
		assert.Contains(t, sh(t, root, "usr/bin/nodeboot version"), "nodeboot v"+version+" ")

		const sums = `find "$1" -type f -exec sha256sum {} + | cut -d' ' -f1`
		packed := sh(t, root, sums, "usr/lib")
		assert.ElementsMatch(t, strings.Fields(sh(t, src, sums, "systemd")), strings.Fields(packed), "all of systemd/")
		link := strings.Fields(read(t, root, "usr/lib/tmpfiles.d/nodeboot.conf"))
		assert.FileExists(t, root+link[len(link)-1], "the part handler")
		assert.NotEmpty(t, sh(t, root, "ls usr/share/nodeboot/monitoring"))

		assert.Empty(t, sh(t, root, "mandoc -T lint -W warning usr/share/man/man8/nodeboot.8.gz"))
		assert.Contains(t, sh(t, root, "mandoc -T html usr/share/man/man8/nodeboot.8.gz"), "--no-restart")
		assert.Contains(t, sh(t, root, `bash -c '. usr/share/bash-completion/completions/nodeboot; complete -p nodeboot'`), "__start_nodeboot")
		assert.FileExists(t, root+"/usr/share/zsh/site-functions/_nodeboot")
		assert.FileExists(t, root+"/usr/share/fish/vendor_completions.d/nodeboot.fish")
	})
}

func TestVersionsRiseWithTheHistory(t *testing.T) {
	need(t, "rpm", "rpm")
	const convert = `images/packages/version.sh "$1"`
	older := "0~"
	for _, version := range []string{
		"v0.0.0-20260102030405-ffffffffffff",
		"v0.0.0-20260102030405-ffffffffffff+dirty",
		"v0.0.0-20260102030406-000000000000",
		"v0.1.0-rc.1",
		"v0.1.0-rc.1-2-gfffffff",
		"v0.1.0-rc.2",
		"v0.1.0",
		"v0.1.0-dirty",
		"v0.1.0-9-gfffffff",
		"v0.1.0-9-gfffffff-dirty",
		"v0.1.0-10-g0000000",
		"0.1.1",
		"v0.10.0",
	} {
		newer := sh(t, top, convert, version)
		assert.Empty(t, sh(t, top, `dpkg --validate-version "$2"; dpkg --compare-versions "$1" lt "$2"`, older, newer))
		assert.Equal(t, "-1", sh(t, top, `rpm --eval "%{lua: print(rpm.vercmp('$1', '$2'))}"`, older, newer), "%s before %s", older, newer)
		older = newer
	}

	for _, bad := range []string{"", "(devel)", "latest", "v1.2 beta"} {
		out, err := try(t, top, convert, bad)
		require.Error(t, err, bad)
		assert.Contains(t, out, "VERSION=v1.2.3")
	}
}
