// Package rootfs reads and writes files under a root directory, as if that directory were "/".
// No path and no symlink leads out of it.
package rootfs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Root is a file tree: the host's own, or an image's. Its methods take absolute paths inside the tree.
type Root struct {
	dir   string
	guard func(op, name string) error
}

// Guarded returns the tree with guard asked before each file operation. An error of guard's takes the operation's place.
func (r Root) Guarded(guard func(op, name string) error) Root { return Root{r.dir, guard} }

// Host returns the tree of the machine that the program runs on.
func Host() Root { return Root{dir: "/"} }

// Open returns the tree under dir.
func Open(dir string) (Root, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if err != nil {
		return Root{}, err
	}
	if info, err := os.Stat(abs); err != nil || !info.IsDir() {
		return Root{}, fmt.Errorf("%s is not a directory", dir)
	}
	return Root{dir: abs}, nil
}

// IsHost reports whether the tree is this machine's own, so that its programs can run.
func (r Root) IsHost() bool { return r.dir == "/" }

// Resolve returns the path on this machine that name leads to.
func (r Root) Resolve(name string) (string, error) {
	if r.IsHost() {
		return filepath.Join("/", name), nil
	}
	return securejoin.SecureJoin(r.dir, name)
}

// Follow returns the path inside the tree that name's symlinks lead to.
func (r Root) Follow(name string) (string, error) { return r.follow(name) }

func (r Root) follow(name string) (string, error) {
	resolved, err := securejoin.SecureJoin(r.dir, name)
	return filepath.Join("/", strings.TrimPrefix(resolved, r.dir)), err
}

// entry is Resolve for the directory entry itself: a final symlink is not followed.
func (r Root) entry(name string) (string, error) {
	name = filepath.Join("/", name)
	dir, err := r.Resolve(filepath.Dir(name))
	return filepath.Join(dir, filepath.Base(name)), err
}

// ReadFile is os.ReadFile inside the tree.
func (r Root) ReadFile(name string) ([]byte, error) {
	return at(r, "read", r.Resolve, name, os.ReadFile)
}

// ReadDir is os.ReadDir inside the tree, except that a missing directory is an empty one.
func (r Root) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := at(r, "list", r.Resolve, name, os.ReadDir)
	if IsMissing(err) {
		return nil, nil
	}
	return entries, err
}

// Glob returns the files that match a pattern whose wildcards are in its last element, in name order.
func (r Root) Glob(pattern string) ([]string, error) {
	dir, base := filepath.Split(pattern)
	if !strings.ContainsAny(base, "*?[") {
		return []string{pattern}, nil
	}
	entries, err := r.ReadDir(dir)
	var files []string
	for _, e := range entries {
		if ok, _ := filepath.Match(base, e.Name()); ok && !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			files = append(files, dir+e.Name())
		}
	}
	return files, err
}

// Stat is os.Stat inside the tree.
func (r Root) Stat(name string) (fs.FileInfo, error) { return at(r, "stat", r.Resolve, name, os.Stat) }

// Lstat is os.Lstat inside the tree.
func (r Root) Lstat(name string) (fs.FileInfo, error) { return at(r, "lstat", r.entry, name, os.Lstat) }

// Exists reports whether name leads to something.
func (r Root) Exists(name string) bool {
	_, err := r.Stat(name)
	return err == nil
}

// Value returns the content of a one-value file, as in /proc and /sys, or "" if it cannot be read.
func (r Root) Value(name string) string {
	data, _ := r.ReadFile(name)
	return strings.TrimSpace(string(data))
}

// at runs one file operation on the path that resolve makes of name.
func at[T any](r Root, op string, resolve func(string) (string, error), name string, run func(string) (T, error)) (zero T, _ error) {
	path, err := resolve(name)
	if err == nil && r.guard != nil {
		err = r.guard(op, name)
	}
	if err != nil {
		return zero, err
	}
	return run(path)
}
