//go:build linux

package guest

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/local"
)

// Files maps absolute paths in a guest to what they hold.
type Files map[string]File

// With returns the files of both, with those of over winning.
func (f Files) With(over Files) Files {
	all := Files{}
	maps.Copy(all, f)
	maps.Copy(all, over)
	return all
}

// A File is made by Text, Executable, HostProgram, Symlink or Absent.
type File struct {
	content, source, target string
	mode                    fs.FileMode
	absent                  bool
}

// Text is a file that anyone can read. It may hold any bytes.
func Text(content string) File { return File{content: content, mode: 0o644} }

// Executable is a script, or a program from Build.
func Executable(content string) File { return File{content: content, mode: 0o755} }

// HostProgram is a copy of a program on this machine.
func HostProgram(path string) File { return File{source: path, mode: 0o755} }

// Symlink is a link, such as the one that enables a unit.
func Symlink(target string) File { return File{target: target} }

// Absent leaves out a file that the guest would otherwise have.
func Absent() File { return File{absent: true} }

// install writes files into a disk from the outside, which costs the guest nothing.
func install(t *testing.T, disk string, files Files) {
	t.Helper()
	replayJournal(t, disk)
	paths := slices.Sorted(maps.Keys(files))
	dirs := parents(paths)
	missing := missingPaths(t, disk, slices.Concat(dirs, paths))

	var script []string
	for _, dir := range dirs {
		if missing[dir] {
			script = append(script, fmt.Sprintf("mkdir %q", dir))
		}
	}
	staging := t.TempDir()
	for i, name := range paths {
		if !missing[name] {
			script = append(script, fmt.Sprintf("rm %q", name))
		}
		switch file := files[name]; {
		case file.absent:
		case file.target != "":
			script = append(script, fmt.Sprintf("symlink %q %q", name, file.target))
		default:
			staged := filepath.Join(staging, strconv.Itoa(i))
			require.NoError(t, os.WriteFile(staged, []byte(file.content), 0o600))
			script = append(script,
				fmt.Sprintf("write %q %q", cmp.Or(file.source, staged), name),
				fmt.Sprintf("set_inode_field %q mode 0100%o", name, file.mode))
		}
	}
	_, complaints := debugfs(t, script, "-w", disk)
	require.Empty(t, complaints, "writing files into the guest's disk")
}

// parents lists the directories above paths, each before those inside it.
func parents(paths []string) []string {
	var dirs []string
	for _, name := range paths {
		for dir := path.Dir(name); len(dir) > 1; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func missingPaths(t *testing.T, disk string, paths []string) map[string]bool {
	t.Helper()
	var script []string
	for _, name := range paths {
		script = append(script, fmt.Sprintf("testi %q", name))
	}
	_, complaints := debugfs(t, script, disk)
	missing := map[string]bool{}
	for line := range strings.Lines(complaints) {
		if name, _, ok := strings.Cut(line, ": File not found"); ok {
			missing[name] = true
		}
	}
	return missing
}

func readDisk(t *testing.T, disk, name string) string {
	t.Helper()
	content, complaints := debugfs(t, nil, "-R", fmt.Sprintf("cat %q", name), disk)
	require.Empty(t, complaints, "reading from the guest's disk")
	return content
}

// debugfs runs a script. It exits 0 whatever happens, so its complaints are the verdict.
func debugfs(t *testing.T, script []string, args ...string) (stdout, complaints string) {
	t.Helper()
	if script != nil {
		args = append([]string{"-f", "-"}, args...)
	}
	cmd := local.Command(t, "debugfs", args...)
	cmd.Stdin = strings.NewReader(strings.Join(script, "\n") + "\n")
	stdout, stderr := local.Output(t, cmd)
	_, complaints, _ = strings.Cut(stderr, "\n") // The first line is its version.
	return stdout, complaints
}

// replayJournal does what mounting would after a power cut, since debugfs does not.
func replayJournal(t *testing.T, disk string) {
	t.Helper()
	cmd := local.Command(t, "e2fsck", "-p", "-E", "journal_only", disk)
	out, _ := cmd.CombinedOutput()
	require.Contains(t, []int{0, 1}, cmd.ProcessState.ExitCode(), "e2fsck: %s", out) // 1: it changed the disk.
}

func copySparse(t *testing.T, from, to string) {
	t.Helper()
	local.Run(t, "cp", "--reflink=auto", from, to)
}
