//go:build linux

package guest

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/local"
)

// A Suite is a Debian release.
type Suite string

// The suites, with their versions of systemd and containerd.
const (
	Bookworm Suite = "bookworm" // 252 and 1.6; the default
	Trixie   Suite = "trixie"   // 257 and 1.7
	Forky    Suite = "forky"    // Debian's testing: containerd 2
)

//go:embed image
var recipe embed.FS

// An image is the cache directory with a suite's disk, kernel and initramfs.
type image string

func (i image) disk() string   { return filepath.Join(string(i), "disk.raw") }
func (i image) kernel() string { return filepath.Join(string(i), "vmlinuz") }
func (i image) initrd() string { return filepath.Join(string(i), "initrd") }

// buildImage may boot a guest, so its caller holds a slot.
func buildImage(t *testing.T, suite Suite) image {
	t.Helper()
	name := string(cmp.Or(suite, Bookworm))
	return image(cached(t, "image-"+name, recipeText(t, "image"), func(dir string) {
		for _, needed := range []string{"mmdebstrap", "fakeroot", "mke2fs", "openssl", "xz", "qemu-system-x86_64"} {
			local.Tool(t, needed)
		}
		scripts := t.TempDir()
		require.NoError(t, os.CopyFS(scripts, recipe))
		debian := cached(t, "debian-"+name, recipeText(t, "image/bootstrap.sh"), func(dir string) {
			local.Run(t, "sh", filepath.Join(scripts, "image/bootstrap.sh"), name, dir)
		})
		assemble := exec.Command("fakeroot", "sh", filepath.Join(scripts, "image/assemble.sh"), filepath.Join(debian, "root.tar"), dir)
		assemble.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin")
		local.Output(t, assemble)
		prepare(t, image(dir))
	}))
}

// needImage is buildImage for a caller with no slot. It waits for one only if there is something to build.
func needImage(t *testing.T, suite Suite) image {
	t.Helper()
	if _, err := os.Stat(cachePath(t, "image-"+string(cmp.Or(suite, Bookworm)), recipeText(t, "image"))); err != nil {
		defer Reserve(t)()
	}
	return buildImage(t, suite)
}

// recipeText joins the names and contents of the recipe's files at or under root.
func recipeText(t *testing.T, root string) string {
	t.Helper()
	var text []byte
	require.NoError(t, fs.WalkDir(recipe, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := recipe.ReadFile(path)
		text = fmt.Appendf(text, "%s\n%s", path, data)
		return err
	}))
	return string(text)
}

// prepare boots an image once, so that no test pays for a first boot or for
// importing the container image.
func prepare(t *testing.T, img image) {
	t.Helper()
	console := filepath.Join(string(img), "prepare.log")
	vm := startMachine(t, img, img.disk(), console, Options{KernelArgs: []string{"systemd.unit=e2e-prepare.service"}})
	defer vm.kill()
	select {
	case <-vm.exited:
	case <-time.After(patience):
		t.Errorf("the image's first boot did not end in %s", patience)
	}
	require.Contains(t, local.Read(t, console), "image prepared")
}

// ImageFile returns a file as the suite's packages installed it, so that a test
// can put an edited copy in Options.Files.
func ImageFile(t *testing.T, suite Suite, path string) string {
	t.Helper()
	return readDisk(t, needImage(t, suite).disk(), path)
}

// A Base is a node's disk for another program to boot, with KernelArgs and the
// disk as its first virtio drive. It then runs cloud-init, DHCP and sshd.
type Base struct {
	QCOW2, Kernel, Initrd string
}

// NewBase makes the disk that Boot would, and does not boot it.
func NewBase(t *testing.T, opts Options) Base {
	t.Helper()
	needImage(t, opts.Suite)
	g := create(t, opts, nil)
	base := Base{QCOW2: filepath.Join(g.dir, "base.qcow2"), Kernel: g.image.kernel(), Initrd: g.image.initrd()}
	local.Run(t, "qemu-img", "convert", "-O", "qcow2", g.disk(), base.QCOW2)
	return base
}
