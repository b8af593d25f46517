package apply

import (
	"cmp"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
)

// deferUndo records how to undo this change, for the run that will do its restarts.
func (txn *transaction) deferUndo() error {
	if !txn.begun {
		return nil
	}
	earlier, err := state.Load[state.Journal](txn.Root, state.DeferredPath)
	if err != nil {
		return err
	}
	later := txn.journal
	later.Files = slices.Clone(later.Files)
	for i, c := range txn.files {
		later.Files[i].Copy = state.Copy{Was: c.Before.Content, Mode: cmp.Or(c.Before.Mode, c.Mode)}
	}
	return state.Save(txn.Root, state.DeferredPath, new(cmp.Or(earlier, &state.Journal{Applied: txn.stored.Applied}).Then(later)))
}

// forgetDeferred drops that record, once the restarts have proved the change.
func (t Target) forgetDeferred() diag.Report {
	r := t.Root.Reader()
	found, err := r.Exists(state.DeferredPath), r.Err()
	if found {
		if err = state.Replaceable(t.Root, state.DeferredPath); err == nil {
			err = t.Root.Remove(state.DeferredPath)
		}
	}
	if err != nil {
		return diag.Report{problemOf(err)}.AtMost(diag.Warning)
	}
	return nil
}

// undoDeferred also takes back the change that left its restarts to this run. That one becomes the open journal.
func (r *run) undoDeferred() error {
	deferred, err := state.Load[state.Journal](r.Root, state.DeferredPath)
	if deferred == nil {
		return err
	}
	// That run told systemd and the others, so they must be told again.
	restarts := slices.DeleteFunc(r.reached, func(a plan.Action) bool { return a.Verb != plan.Restart })
	r.reached = []plan.Action{{Verb: plan.ReloadSystemd}}
	for _, reload := range r.Plan.Reloads {
		r.reached = append(r.reached, plan.Action{Verb: plan.Reload, Reload: reload})
	}
	r.reached = append(r.reached, restarts...)
	r.Problems.Add(diag.Newf(diag.Warning, "undone-too", diag.Place{}, "an earlier change was waiting for this restart, and is undone as well"))

	if err := r.tidy(r.txn.journal); err != nil {
		return err
	}
	deferred.Units, deferred.Dirs = r.txn.journal.Units, slices.Sorted(slices.Values(slices.Concat(deferred.Dirs, r.txn.journal.Dirs)))
	r.txn.journal = *deferred
	if err := state.Save(r.Root, state.JournalPath, deferred); err != nil {
		return err
	}
	warnings, err := r.restore(*deferred, false)
	if r.Problems.Add(warnings...); err != nil {
		return err
	}
	r.Problems.Add(r.forgetDeferred()...)
	// prestart may have written the state since, which then was not restored with the rest.
	return r.amendState(func(s *state.State) { s.Applied = deferred.Applied })
}
