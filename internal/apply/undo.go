package apply

import (
	"context"
	"errors"
	"slices"
	"time"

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
	warnings, err := r.restore(r.txn.journal, true)
	if r.Problems.Add(warnings...); err != nil {
		r.Problems.Add(stuck(err))
		r.txn.failed = "" // no other try may start from these files
		return
	}
	r.RolledBack = true

	_, blamed := errors.AsType[harm](cause)
	if blamed && r.restartWasOwed() {
		err = r.undoDeferred()
	}
	if err == nil {
		err = r.close(ctx, r.txn.journal)
	}
	// A boot or a kubelet start must not bring the settings back. A healed node has its findings for that, and keeps the files' other keys.
	if blamed && !r.Plan.Touches(state.WithheldPath) && !r.Plan.Touches(state.RuntimeWithheldPath) {
		err = errors.Join(err, r.amendState(func(s *state.State) { s.NoteUndone(r.Plan.State.Applied) }))
	}
	if err != nil {
		r.Problems.Add(stuck(err))
		r.txn.failed = ""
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
		return run.Owed && run.Started.Equal(r.Live.Service(a.Unit).Started)
	})
}

func (r *run) takeBack(ctx context.Context, action plan.Action) error {
	switch action.Verb {
	case plan.ReloadSystemd:
		return r.reloadSystemd(ctx)
	case plan.Reload:
		if action.Undo != nil {
			return action.Undo(ctx)
		}
	case plan.Restart:
		if !r.shuttingDown(ctx) {
			return r.restart(ctx, action.Unit, r.Live.Service(action.Unit).HoldsLock)
		}
	}
	return nil
}
