package host

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// FindProgram returns the path of a program, which it looks for as a service would, or "" if there is none.
func FindProgram(r *rootfs.Reader, name string) string {
	dirs := []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/containerd/bin"}
	if path.IsAbs(name) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if info := r.Stat(path.Join(dir, name)); info != nil && info.Mode().IsRegular() {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Identity returns text that changes whenever a program's file does, or "" if there is none.
func Identity(r *rootfs.Reader, file string) string {
	info := r.Stat(file)
	if info == nil {
		return ""
	}
	// Reproducible builds share one modification time, so the inode counts too.
	return fmt.Sprintf("%s %d %d %d", file, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
}

// Runner runs one of the host's own tools.
type Runner func(ctx context.Context, program string, args ...string) error

// Run is the Runner of this machine. Its error has the last line that the tool printed.
func Run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		text := strings.TrimSpace(string(out))
		return fmt.Errorf("%s: %s", path.Base(program), cmp.Or(text[strings.LastIndex(text, "\n")+1:], err.Error()))
	}
	return nil
}
