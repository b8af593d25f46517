package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A file is replaced in steps, so that a caller can prepare many before it changes any:
// Keep and Stage, then Commit or Remove, then Restore if that was a mistake, and Tidy.
// The side files are hidden and end in no suffix that a reader of drop-ins would load.

func staged(path string) string { return beside(path, ".nodeboot-new") }
func kept(path string) string   { return beside(path, ".nodeboot-old") }

func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

// Keep holds on to the present file with a hard link. Restoring it then needs no disk space,
// and brings back its owner, times and labels too.
func (r Root) Keep(name string) error {
	return r.change(name, func(path string) error {
		if err := removeIfPresent(kept(path)); err != nil {
			return err
		}
		return os.Link(path, kept(path))
	})
}

// Stage writes and syncs the next content of name, under a side name. The directory must exist.
func (r Root) Stage(name string, data []byte, mode fs.FileMode) error {
	path, err := r.entry(name)
	if err != nil {
		return err
	}
	if err := removeIfPresent(staged(path)); err != nil {
		return err
	}
	f, err := os.OpenFile(staged(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, inheritOwner(f, path), f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		_ = os.Remove(staged(path)) // give a full disk its space back
	}
	return err
}

func inheritOwner(f *os.File, path string) error {
	old, err := os.Lstat(path)
	if err != nil || os.Geteuid() != 0 {
		return nil //nolint:nilerr // a new file has no owner to inherit, and only root can give one away
	}
	owner := old.Sys().(*syscall.Stat_t)
	return f.Chown(int(owner.Uid), int(owner.Gid))
}

// Commit moves the staged content into place.
func (r Root) Commit(name string) error {
	return r.change(name, func(path string) error { return os.Rename(staged(path), path) })
}

// Remove deletes a file, a symlink or an empty directory, if it is there.
func (r Root) Remove(name string) error { return r.change(name, removeIfPresent) }

// Restore puts back the file that Keep held on to, if there is one.
func (r Root) Restore(name string) error {
	return r.change(name, func(path string) error {
		if _, err := os.Lstat(kept(path)); IsMissing(err) {
			return nil
		}
		return os.Rename(kept(path), path)
	})
}

// Tidy deletes the side files of name.
func (r Root) Tidy(name string) error {
	path, err := r.entry(name)
	if err != nil {
		return err
	}
	return errors.Join(removeIfPresent(staged(path)), removeIfPresent(kept(path)))
}

// Mkdir makes one directory with exactly this mode, whatever the umask.
func (r Root) Mkdir(name string, mode fs.FileMode) error {
	path, err := r.Resolve(name)
	if err != nil {
		return err
	}
	if err := os.Mkdir(path, mode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, mode), syncDir(path))
}

// MissingDirs lists the directories above name that do not exist yet, outermost first.
func (r Root) MissingDirs(name string) []string {
	dir := filepath.Dir(name)
	if r.Exists(dir) {
		return nil
	}
	if target, err := r.Follow(dir); err == nil {
		dir = target // a dangling symlink needs its target made, not itself
	}
	var missing []string
	for ; dir != "/" && !r.Exists(dir); dir = filepath.Dir(dir) {
		missing = append(missing, dir)
	}
	slices.Reverse(missing)
	return missing
}

// WriteFile replaces one file atomically, and makes the directories that it needs.
func (r Root) WriteFile(name string, data []byte, mode fs.FileMode) error {
	for _, dir := range r.MissingDirs(name) {
		if err := r.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if err := r.Stage(name, data, mode); err != nil {
		return err
	}
	return r.Commit(name)
}

// SetValue writes to an existing file in place, as the files in /proc/sys demand.
func (r Root) SetValue(name, value string) error {
	path, err := r.Resolve(name)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value + "\n")
	return errors.Join(err, f.Close())
}

// change alters a directory entry and makes that survive a power cut.
func (r Root) change(name string, op func(path string) error) error {
	path, err := r.entry(name)
	if err != nil {
		return err
	}
	if err := op(path); err != nil {
		return err
	}
	return syncDir(path)
}

func syncDir(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// removeIfPresent looks first, because a read-only file system refuses to remove even what is not there.
func removeIfPresent(path string) error {
	if _, err := os.Lstat(path); IsMissing(err) {
		return nil
	}
	return os.Remove(path)
}
