package apply

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// deferUndo records how to undo this change, for the run that will do its restarts.
// Where an earlier change is waiting too, the older content is the one that is known to work.
func (txn *transaction) deferUndo() error {
	if txn.empty() {
		return nil
	}
	deferred := state.Deferred{Sysctls: map[sysctl.Name]state.Original{}}
	if _, err := state.Load(txn.Root, state.DeferredPath, &deferred); err != nil {
		return err
	}
	for i, c := range txn.files {
		file := state.DeferredFile{JournalFile: txn.journal.Files[i], Was: c.Before, Mode: c.Mode}
		if at := slices.IndexFunc(deferred.Files, func(f state.DeferredFile) bool { return f.Path == c.Path }); at >= 0 {
			if older := deferred.Files[at]; c.Op == plan.Create || older.Wrote == hash(c.Before) {
				file.Existed, file.Was = older.Existed, older.Was
			}
			deferred.Files = slices.Delete(deferred.Files, at, at+1)
		}
		deferred.Files = append(deferred.Files, file)
	}
	for name, value := range txn.journal.Sysctls {
		if older, ok := deferred.Sysctls[name]; ok {
			value.Was = older.Was
		}
		deferred.Sysctls[name] = value
	}
	return txn.save(state.DeferredPath, &deferred)
}

func (t Target) forgetDeferred() error {
	if !t.Root.Exists(state.DeferredPath) {
		return nil
	}
	return wrote(state.DeferredPath, t.Disk.Remove(state.DeferredPath))
}

// undoDeferred takes back what an earlier run wrote, and reports whether there was any such thing.
func (t Target) undoDeferred() (bool, error) {
	var deferred state.Deferred
	if found, err := state.Load(t.Root, state.DeferredPath, &deferred); !found {
		return false, err
	}
	var changes []plan.Change
	for _, file := range slices.Backward(deferred.Files) {
		c := plan.Change{Resource: plan.Resource{Path: file.Path, Content: file.Was, Mode: file.Mode}, Op: plan.Update}
		switch {
		case t.hashOf(file.Path) != file.Wrote, !file.Existed && file.Wrote == "":
			continue
		case !file.Existed:
			c.Op = plan.Remove
		case file.Wrote == "":
			c.Op = plan.Create
		}
		changes = append(changes, c)
	}
	txn := t.prepare(changes, nil, nil)
	for _, step := range []func() error{txn.stage, txn.swap, txn.commit, t.forgetDeferred} {
		if err := step(); err != nil {
			return true, err
		}
	}
	return true, t.restore(state.Journal{Sysctls: deferred.Sysctls})
}
