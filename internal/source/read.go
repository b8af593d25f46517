package source

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// maxSize is the most that unwrapping takes.
const maxSize = 1 << 20

// readBounded reads up to one byte more than maxSize, so that an excess shows.
func readBounded(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxSize+1)) }

// readPath is readBounded for a regular file. A pipe or a device could outlast any deadline.
func readPath(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return readBounded(f)
}

// readFile is readPath inside a tree.
func readFile(root rootfs.Root, name string) ([]byte, error) {
	path, err := root.Resolve(name)
	if err != nil {
		return nil, err
	}
	return readPath(path)
}

// readOptional is readFile for which a missing file is an empty one.
func readOptional(root rootfs.Root, name string) ([]byte, error) {
	data, err := readFile(root, name)
	if rootfs.IsMissing(err) {
		return nil, nil
	}
	return data, err
}
