package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// A file is replaced in steps, so that a caller can prepare many before it changes any:
// Keep and Stage, then Commit or Remove, then Restore if that was a mistake, and Tidy.
// The side files are hidden and end in no suffix that a reader of drop-ins would load.
// Every error is a diag.Problem that names the file itself, and not a side file.

func staged(path string) string { return beside(path, ".nodeboot-new") }
func kept(path string) string   { return beside(path, ".nodeboot-old") }

func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

// Keep saves the present file as a hard link. Restoring it then needs no disk space,
// and brings back its owner, times and labels too.
func (r Root) Keep(name string) error {
	return r.change("keep", name, func(path string) error { return os.Link(path, kept(path)) })
}

// Stage writes and syncs the next content of name, under a side name. The directory must exist.
// With fs.ModeSymlink, the content is the link's target. A file inherits the extended attributes of the present one,
// and its owner if none is given.
func (r Root) Stage(name string, data []byte, mode fs.FileMode, owner *Owner) error {
	return r.write("stage", name, func(path string) error {
		if err := removeIfPresent(staged(path)); err != nil {
			return err
		}
		if mode.Type() == fs.ModeSymlink {
			return os.Symlink(string(data), staged(path))
		}
		f, err := os.OpenFile(staged(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = f.Write(data)
		if err == nil {
			err = succeed(f, path, mode, owner)
		}
		err = errors.Join(err, f.Close())
		if err != nil {
			_ = os.Remove(staged(path)) // give a full disk its space back
		}
		return err
	})
}

// succeed readies an open file to take the place of whatever is at path.
func succeed(f *os.File, path string, mode fs.FileMode, owner *Owner) error {
	present, err := os.Lstat(path)
	if IsMissing(err) {
		return settle(f, mode, owner)
	}
	if err != nil {
		return err
	}
	if owner == nil && os.Geteuid() == 0 { // only root can give a file away
		owner = new(ownerOf(present))
	}
	// The owner goes first, since a new one clears a file's capabilities.
	if err := chown(f, owner); err != nil {
		return err
	}
	if present.Mode().IsRegular() {
		if err := copyXattrs(f, path); err != nil {
			return err
		}
	}
	return settle(f, mode, nil)
}

// Commit moves the staged content into place.
func (r Root) Commit(name string) error {
	return r.change("commit", name, func(path string) error { return os.Rename(staged(path), path) })
}

// Rename gives a file another name in its directory.
func (r Root) Rename(name, next string) error {
	return r.change("rename", name, func(path string) error {
		return os.Rename(path, filepath.Join(filepath.Dir(path), filepath.Base(next)))
	})
}

// Remove deletes a file, a symlink or an empty directory, if it is there.
func (r Root) Remove(name string) error {
	if reader := r.Reader(); reader.Lstat(name) == nil {
		return reader.Err()
	}
	return r.change("remove", name, removeIfPresent)
}

// Restore puts back the file that Keep saved, if there is one.
func (r Root) Restore(name string) error {
	return r.change("restore", name, func(path string) error {
		if _, err := os.Lstat(kept(path)); IsMissing(err) {
			return nil
		}
		return os.Rename(kept(path), path)
	})
}

// Tidy deletes the side files of name.
func (r Root) Tidy(name string) error {
	return r.write("tidy", name, func(path string) error {
		return errors.Join(removeIfPresent(staged(path)), removeIfPresent(kept(path)))
	})
}

// Mkdir makes one directory with exactly this mode, whatever the umask.
func (r Root) Mkdir(name string, mode fs.FileMode) error {
	return r.change("mkdir", name, func(path string) error {
		if err := os.Mkdir(path, mode); errors.Is(err, fs.ErrExist) {
			return nil
		} else if err != nil {
			return err
		}
		return os.Chmod(path, mode)
	})
}

// MissingDirs lists the directories above name that do not exist yet, outermost first.
func (r *Reader) MissingDirs(name string) (missing []string) {
	dir := filepath.Dir(name)
	if r.Exists(dir) {
		return nil
	}
	// A dangling symlink needs its target made, not itself.
	for dir = r.Follow(dir); dir != "/" && r.Err() == nil && !r.Exists(dir); dir = filepath.Dir(dir) {
		missing = append(missing, dir)
	}
	slices.Reverse(missing)
	return missing
}

// MkdirAbove makes the directories that name needs. The one named private, if any, is for its owner alone.
func (r Root) MkdirAbove(name, private string) error {
	reader := r.Reader()
	missing := reader.MissingDirs(name)
	err := reader.Err()
	for _, dir := range missing {
		mode := fs.FileMode(0o755)
		if dir == private {
			mode = 0o700
		}
		if err == nil {
			err = r.Mkdir(dir, mode)
		}
	}
	return err
}

// WriteFile replaces one file atomically, and makes the directories that it needs.
func (r Root) WriteFile(name string, data []byte, mode fs.FileMode) error {
	err := r.MkdirAbove(name, "")
	if err == nil {
		err = r.Stage(name, data, mode, nil)
	}
	if err == nil {
		err = r.Commit(name)
		if err != nil {
			_ = r.Tidy(name) // the first failure is the one to report
		}
	}
	return err
}

// SetValue writes to an existing file in place, as the files in /proc/sys demand. Its error is the kernel's own.
func (r Root) SetValue(name, value string) error {
	f, err := at(r, "set", r.Resolve, name, func(path string) (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0) })
	if err == nil {
		_, err = f.WriteString(value + "\n")
		err = errors.Join(err, f.Close())
	}
	return diag.Errno(err)
}

func (r Root) write(op, name string, run func(path string) error) error {
	if r.memory != nil {
		return diag.CannotWrite(name, errInMemory)
	}
	_, err := at(r, op, r.entry, name, func(path string) (struct{}, error) { return struct{}{}, run(path) })
	if err != nil {
		return diag.CannotWrite(name, err)
	}
	return nil
}

// change alters a directory entry and makes that survive a power cut.
func (r Root) change(op, name string, run func(path string) error) error {
	if err := r.write(op, name, run); err != nil {
		return err
	}
	return r.write("sync", name, func(path string) error {
		dir, err := os.Open(filepath.Dir(path))
		if IsMissing(err) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.Join(syncFile(dir), dir.Close())
	})
}

// removeIfPresent looks first, because a read-only file system refuses to remove even what is not there.
func removeIfPresent(path string) error {
	if _, err := os.Lstat(path); IsMissing(err) {
		return nil
	}
	return os.Remove(path)
}

// RemoveAll deletes a directory with all that is in it.
func (r Root) RemoveAll(name string) error {
	if reader := r.Reader(); reader.Lstat(name) == nil {
		return reader.Err()
	}
	return r.change("remove", name, os.RemoveAll)
}
