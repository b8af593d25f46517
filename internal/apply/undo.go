package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
)

// undoTimeout is the undo's own time, whatever was left of the run's.
const undoTimeout = 5 * time.Minute

// undo takes the change back, in the files and then in each service that it reached.
func (r *run) undo(ctx context.Context, cause error) {
	ctx, cancel := context.WithTimeout(ctx, undoTimeout)
	defer cancel()
	r.Problems.Add(problemOf(cause))
	r.Progress("undoing the change")
	if err := r.restore(r.txn.journal); err != nil {
		r.Problems.Add(stuck(err))
		return
	}
	r.RolledBack = true
	r.Problems.Add(r.giveBack(r.txn.journal.Sysctls)...)

	_, blamed := errors.AsType[harm](cause)
	var err error
	if blamed && r.restartWasOwed() {
		err = r.undoEarlierRun()
	}
	err = errors.Join(err, r.close(ctx, r.txn.journal))
	if blamed { // so that a boot or a kubelet start does not bring the settings back
		err = errors.Join(err, r.amendState(func(s *state.State) { s.NoteUndone(r.Plan.State.Applied) }))
	}
	if err != nil {
		r.Problems.Add(stuck(err))
	}
	for _, action := range r.reached {
		if err := r.takeBack(ctx, action); err != nil {
			problem := problemOf(err)
			problem.ID, problem.Message = "undo-failed", "after the change was undone, "+problem.Message
			r.Problems.Add(problem.Fixf("The files are as they were, so look for another cause: journalctl -u %s", action.Unit))
		}
	}
}

// restartWasOwed reports whether an earlier run left one of the restarts to this one.
func (r *run) restartWasOwed() bool {
	return slices.ContainsFunc(r.reached, func(a plan.Action) bool {
		run := r.txn.stored.Runs[a.Unit]
		return run.Owed && run.Started.Equal(r.before(a.Unit).Started)
	})
}

func (r *run) takeBack(ctx context.Context, action plan.Action) error {
	switch action.Verb {
	case plan.ReloadSystemd:
		return r.reload(ctx)
	case plan.RereadLogind:
		if r.Live.LogindErr == nil {
			return r.Services.RereadLogind(ctx)
		}
	case plan.Restart:
		if !r.shuttingDown(ctx) {
			return r.restart(ctx, action.Unit, r.before(action.Unit).HoldsLock)
		}
	}
	return nil
}

// Recover rolls back a change that a crash cut short, if there is one.
// It restarts nothing: the next plan finds the services that saw the change.
func (t Target) Recover(ctx context.Context) diag.Report {
	var journal state.Journal
	if found, err := state.Load(t.Root, state.JournalPath, &journal); err != nil {
		return diag.Report{problemOf(err)}
	} else if !found {
		return nil
	}
	t.Progress("rolling back a change that was cut short")
	problems := t.giveBack(t.stillOurs(journal.Sysctls))
	err := t.restore(journal)
	if err == nil && t.Services != nil {
		err = t.reload(ctx) // systemd would not notice files that have become older
	}
	if err == nil {
		err = t.close(ctx, journal)
	}
	if err != nil {
		return append(problems, stuck(err))
	}
	return append(problems, diag.Newf(diag.Note, "recovered", diag.In(state.JournalPath), "an earlier run was cut short, and its change was rolled back"))
}

// close ends a rollback. A service that has started since the journal was written may be running on the change.
func (t Target) close(ctx context.Context, journal state.Journal) error {
	if t.Services == nil {
		journal.Units = nil // a tree has no services to ask
	}
	owed := map[string]state.Run{}
	for name, started := range journal.Units {
		unit, err := t.Services.Unit(ctx, name)
		if err != nil {
			return err
		}
		if unit.Running() && !unit.Started.Equal(started) {
			owed[name] = state.Run{Started: unit.Started.UTC(), Owed: true}
		}
	}
	t.tidy(journal)
	if len(owed) > 0 {
		if err := t.amendState(func(s *state.State) { s.NoteRuns(owed) }); err != nil {
			return err
		}
	}
	if err := t.Disk.Remove(state.JournalPath); err != nil {
		return diag.CannotWrite(state.JournalPath, err)
	}
	t.removeDirs(journal.Dirs)
	return nil
}

func (t Target) amendState(amend func(*state.State)) error {
	var stored state.State
	if _, err := state.Load(t.Root, state.Path, &stored); err != nil {
		return err
	}
	amend(&stored)
	if err := t.Disk.Mkdir(state.Dir, state.DirMode); err != nil { // a first change's rollback has taken it along
		return diag.CannotWrite(state.Dir, err)
	}
	return t.save(state.Path, &stored)
}
