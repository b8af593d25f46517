package apply

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// transaction changes a set of files. The journal is on disk from before the first change until after the last.
type transaction struct {
	Target
	files   []plan.Change
	sysctls []plan.Change
	private []string // directories that are for root alone, if they have to be made
	journal state.Journal
	stored  state.State // before the change
}

// prepare sorts out what to change. next, if given, is stored with the files, and learns of the directories made for them.
func (t Target) prepare(changes []plan.Change, next *state.State, units map[string]time.Time) *transaction {
	txn := &transaction{Target: t, journal: state.Journal{Units: units, Sysctls: map[sysctl.Name]state.Original{}}}
	for _, c := range changes {
		if c.Kind == plan.Sysctl {
			txn.sysctls = append(txn.sysctls, c)
			txn.journal.Sysctls[c.Sysctl] = state.Original{Was: string(c.Before), Wrote: string(c.Content)}
		} else {
			txn.add(c)
		}
	}
	if next != nil {
		txn.addState(*next)
	}
	if !txn.empty() {
		txn.needDirs(state.JournalPath)
	}
	return txn
}

func (txn *transaction) empty() bool { return len(txn.files)+len(txn.sysctls) == 0 }

func (txn *transaction) add(c plan.Change) {
	entry := state.JournalFile{Path: c.Path, Existed: c.Op != plan.Create}
	if c.Op != plan.Remove {
		entry.Wrote = hash(c.Content)
		txn.needDirs(c.Path)
	}
	txn.files, txn.journal.Files = append(txn.files, c), append(txn.journal.Files, entry)
}

func (txn *transaction) needDirs(path string) {
	for _, dir := range txn.Root.MissingDirs(path) {
		if !slices.Contains(txn.journal.Dirs, dir) {
			txn.journal.Dirs = append(txn.journal.Dirs, dir)
		}
	}
}

func (txn *transaction) addState(next state.State) {
	op := plan.Create
	if found, _ := state.Load(txn.Root, state.Path, &txn.stored); found { // the plan was made from it, so it can be read
		op = plan.Update
	}
	before := state.Encode(&txn.stored)
	if txn.empty() && bytes.Equal(before, state.Encode(&next)) {
		return
	}
	txn.needDirs(state.Path)
	next.Dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.Dirs, txn.journal.Dirs))))
	resource := plan.Resource{Kind: plan.Saved, Path: state.Path, Content: state.Encode(&next), Mode: state.FileMode}
	txn.add(plan.Change{Resource: resource, Op: op, Before: before})
}

// stage does all that needs disk space, and changes nothing that any program reads.
func (txn *transaction) stage() (err error) {
	if txn.empty() {
		return nil
	}
	defer func() {
		if err != nil {
			_ = txn.Disk.Remove(state.JournalPath) // if it stays, the next run finds nothing to roll back
			txn.tidy(txn.journal)
			txn.removeDirs(txn.journal.Dirs)
		}
	}()
	for _, dir := range txn.journal.Dirs {
		mode := state.ModeOf(dir)
		if slices.Contains(txn.private, dir) {
			mode = state.DirMode
		}
		if err := txn.Disk.Mkdir(dir, mode); err != nil {
			return diag.CannotWrite(dir, err)
		}
	}
	for _, c := range txn.files {
		if c.Op != plan.Remove {
			err = txn.Disk.Stage(c.Path, c.Content, c.Mode)
		}
		if c.Op != plan.Create && err == nil {
			err = txn.Disk.Keep(c.Path)
		}
		if err != nil {
			return diag.CannotWrite(c.Path, err)
		}
	}
	return txn.save(state.JournalPath, &txn.journal)
}

// swap puts the new files in place.
func (txn *transaction) swap() error {
	for _, c := range txn.files {
		step := txn.Disk.Commit
		if c.Op == plan.Remove {
			step = txn.Disk.Remove
		}
		if err := step(c.Path); err != nil {
			return diag.CannotWrite(c.Path, err)
		}
	}
	return nil
}

// commit removes the journal, which is the moment that the change becomes final.
func (txn *transaction) commit() error {
	if txn.empty() {
		return nil
	}
	if err := txn.Disk.Remove(state.JournalPath); err != nil {
		return diag.CannotWrite(state.JournalPath, err)
	}
	txn.tidy(txn.journal)
	return nil
}

// restore puts the files back, and leaves alone what someone else has changed since. It can be repeated.
func (t Target) restore(journal state.Journal) error {
	var errs []error
	for _, file := range slices.Backward(journal.Files) {
		switch {
		case t.hashOf(file.Path) != file.Wrote:
		case file.Existed:
			errs = append(errs, wrote(file.Path, t.Disk.Restore(file.Path)))
		default:
			errs = append(errs, wrote(file.Path, t.Disk.Remove(file.Path)))
		}
	}
	return errors.Join(errs...)
}

// tidy is best effort: nothing reads a side file, and the next change to its path replaces it.
func (t Target) tidy(journal state.Journal) {
	for _, file := range journal.Files {
		_ = t.Disk.Tidy(file.Path)
	}
	_ = t.Disk.Tidy(state.JournalPath)
}

// removeDirs removes those that are empty, innermost first.
func (t Target) removeDirs(dirs []string) {
	for _, dir := range slices.Backward(dirs) {
		_ = t.Disk.Remove(dir)
	}
}

func (t Target) save(path string, record state.Record) error {
	err := t.Disk.Stage(path, state.Encode(record), state.FileMode)
	if err == nil {
		err = t.Disk.Commit(path)
	}
	return wrote(path, err)
}

// hashOf returns "" for a file that is not there.
func (t Target) hashOf(path string) string {
	file, err := host.ReadFile(t.Root, path)
	if err != nil {
		return ""
	}
	return hash(file.Content)
}

func hash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
