// Package state holds what nodeboot remembers between runs. docs/state.md describes the format.
package state

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Where the state lives. It is for root alone, since documents can hold credentials.
const (
	Dir      = "/var/lib/nodeboot"
	DirMode  = 0o700
	FileMode = 0o600
)

// Version is the format that this nodeboot writes, and the newest that it reads.
const Version = 1

// Versioned starts every stored file.
type Versioned struct {
	Version int `json:"version"`
}

func (v *Versioned) stamp() { v.Version = Version }

// Record is a stored file's content.
type Record interface{ stamp() }

// Load reads the file at path into record, and reports whether there was one. An error is a diag.Problem.
func Load(root rootfs.Root, path string, record Record) (bool, error) {
	data, err := root.ReadFile(path)
	switch {
	case rootfs.IsMissing(err):
		return false, nil
	case errors.Is(err, fs.ErrPermission):
		return false, diag.Newf(diag.Failure, "needs-root", diag.In(path), "only root can read nodeboot's state").Fixf("Run this as root.")
	case err != nil:
		return false, diag.Newf(diag.Failure, "state-unreadable", diag.In(path), "cannot read nodeboot's state: %v", err).Fixf("Check the disk.")
	}
	var head Versioned
	if err = json.Unmarshal(data, &head); head.Version > Version {
		return false, diag.Newf(diag.Failure, "state-newer", diag.In(path),
			"a newer nodeboot wrote this in format %d, and this one reads up to format %d", head.Version, Version).
			Fixf("Install the newer nodeboot again. To go back for good, run its \"nodeboot revert\" first.")
	}
	if err == nil {
		err = json.Unmarshal(data, record)
	}
	if err == nil && head.Version < 1 {
		err = errors.New("it has no version")
	}
	if err != nil {
		return false, diag.Newf(diag.Failure, "state-damaged", diag.In(path), "nodeboot's state is damaged: %v", err).
			Fixf("Restore the file from a backup, or move it away. Without it, revert cannot restore what it records.")
	}
	return true, nil
}

// Encode returns the bytes that store record. Equal records give equal bytes.
func Encode(record Record) []byte {
	record.stamp()
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		panic(err) // the records are plain data
	}
	return append(data, '\n')
}

// Save writes record to path atomically.
func Save(root rootfs.Root, path string, record Record) error {
	for _, dir := range root.MissingDirs(path) {
		if err := root.Mkdir(dir, ModeOf(dir)); err != nil {
			return err
		}
	}
	return root.WriteFile(path, Encode(record), FileMode)
}

// ModeOf returns the mode for a directory that nodeboot makes.
func ModeOf(dir string) fs.FileMode {
	if dir == Dir {
		return DirMode
	}
	return 0o755
}
