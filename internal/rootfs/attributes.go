package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Owner is a user and a group, by number.
type Owner struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

func (o Owner) String() string { return fmt.Sprintf("%d:%d", o.UID, o.GID) }

// Self returns the owner of what this process makes.
func Self() Owner { return Owner{UID: os.Geteuid(), GID: os.Getegid()} }

func ownerOf(info fs.FileInfo) Owner {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return Self() // a file in memory
	}
	return Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
}

// Attributes are a directory entry's type, permissions and owner.
type Attributes struct {
	Mode fs.FileMode `json:"mode"`
	Owner
}

// SetAttributes changes a file or a directory in place. It fails on a symlink, which someone may have put there since the plan.
func (r Root) SetAttributes(name string, next Attributes) error {
	return r.write("chmod", name, func(path string) error {
		f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }() // nothing was written to it
		return settle(f, next.Mode, &next.Owner)
	})
}

// settle gives an open file its attributes, and syncs it. The owner goes first, since a new owner clears the setuid bit.
func settle(f *os.File, mode fs.FileMode, owner *Owner) error {
	if err := chown(f, owner); err != nil {
		return err
	}
	return errors.Join(f.Chmod(mode), syncFile(f))
}

func chown(f *os.File, owner *Owner) error {
	if owner == nil {
		return nil
	}
	return f.Chown(owner.UID, owner.GID)
}

// syncFile is a variable so that a test can see what would survive a power cut.
var syncFile = (*os.File).Sync

// UntrustedLink returns a symlink on the way to name that another user owns, or "".
// That user can point it anywhere, and so must not decide what root writes.
func (r *Reader) UntrustedLink(name string) string {
	top := r.Stat("/")
	if top == nil || r.Root.memory != nil {
		return ""
	}
	// An image may have been unpacked by a user, who then owns all of it.
	walk := &linkWalk{trusted: map[int]bool{0: true, Self().UID: true, ownerOf(top).UID: true}}
	_, err := securejoin.SecureJoinVFS(r.Root.dir, name, walk)
	if !r.found(name, err) || walk.untrusted == "" {
		return ""
	}
	return filepath.Join("/", strings.TrimPrefix(filepath.Clean(walk.untrusted), r.Root.dir))
}

// linkWalk is a securejoin.VFS that notes the links which it is led through.
type linkWalk struct {
	trusted   map[int]bool
	untrusted string
}

func (w *linkWalk) Lstat(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode().Type() == fs.ModeSymlink && !w.trusted[ownerOf(info).UID] {
		w.untrusted = path
	}
	return info, err
}

func (w *linkWalk) Readlink(path string) (string, error) { return os.Readlink(path) }
