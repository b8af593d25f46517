package apply

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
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
	if found, err := state.Load(txn.Root, state.DeferredPath, &deferred); err != nil {
		return err
	} else if !found {
		deferred.Applied = txn.stored.Applied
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

// undoEarlierRun also takes back the change that left its restarts to this run.
func (r *run) undoEarlierRun() error {
	var deferred state.Deferred
	if found, err := state.Load(r.Root, state.DeferredPath, &deferred); !found {
		return err
	}
	// That run told systemd and logind, so they must be told again.
	restarts := slices.DeleteFunc(r.reached, func(a plan.Action) bool { return a.Verb != plan.Restart })
	r.reached = append([]plan.Action{{Verb: plan.ReloadSystemd}, {Verb: plan.RereadLogind}}, restarts...)
	r.Problems.Add(diag.Newf(diag.Warning, "undone-too", diag.Place{}, "an earlier change was waiting for this restart, and is undone as well"))
	r.Problems.Add(r.giveBack(r.stillOurs(deferred.Sysctls))...)
	return r.restoreDeferred(deferred)
}

func (t Target) restoreDeferred(deferred state.Deferred) error {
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
			return err
		}
	}
	// prestart may have written the state since, which then was not restored with the rest.
	return t.amendState(func(s *state.State) { s.Applied = deferred.Applied })
}
