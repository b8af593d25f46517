package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/apply"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/source"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// BootRequest says where user-data comes from, and how long to try for it.
type BootRequest struct {
	Source, Endpoint string
	FetchTimeout     time.Duration
}

// applyAtBoot is the time for the rest of a boot, however long fetching took.
const applyAtBoot = 100 * time.Second

// Boot fetches user-data and applies every layer. It gets past what it can, and waits for no service.
func (a Agent) Boot(ctx context.Context, req BootRequest) Outcome {
	fetching, cancel := context.WithTimeout(ctx, req.FetchTimeout)
	defer cancel()
	fetched, err := source.Fetch(fetching, source.Options{Root: a.Root, Name: req.Source, Endpoint: req.Endpoint, Progress: a.Progress})
	var (
		docs  []userdata.Document
		input diag.Report
	)
	if err != nil {
		input.Add(problemOf(err))
	} else {
		docs, input = userdata.Unwrap("user-data", fetched.Data)
	}

	ctx, cancel = context.WithTimeout(ctx, applyAtBoot)
	defer cancel()
	return a.exclusively(ctx, func() Outcome {
		s, err := a.open(online)
		if isDamagedInstance(err) {
			input.Add(diag.Newf(diag.Warning, "state-damaged", diag.In(state.InstancePath), "the stored copy of the user-data is damaged, and is replaced"))
		} else if err != nil {
			return failed(input, err)
		}
		instance := thisInstance(s.instance, fetched.InstanceID, source.MachineID(a.Root.Reader()))
		if req.Source == source.Auto && !input.Failed() && lostItsSource(instance, fetched) {
			docs = instance.Documents
			input.Add(diag.Newf(diag.Warning, "source-gone", diag.Place{}, "this instance's source of user-data is gone; going on with its last good user-data").
				Fixf("To drop those settings, set NODEBOOT_SOURCE=none in /etc/default/nodeboot."))
		}
		outcome := s.boot(ctx, &instance, docs, input)
		instance.LastBoot = state.Boot{BootID: host.BootID(a.Root), Source: fetched.Source}
		for _, p := range outcome.Problems.AtLeast(diag.Failure) {
			instance.LastBoot.Errors = append(instance.LastBoot.Errors, p.Cause())
		}
		outcome.Problems.Add(s.saveInstance(instance)...)
		return outcome
	})
}

// isDamagedInstance picks out the one state file that boot can make again.
func isDamagedInstance(err error) bool {
	problem, _ := errors.AsType[diag.Problem](err)
	return problem.ID == "state-damaged" && problem.Place.Source == state.InstancePath
}

// lostItsSource reports whether no source answered on a machine that is known to have had one,
// as when a seed drive is ejected after the first boot. That does not confirm that it has no user-data.
func lostItsSource(instance state.Instance, fetched source.Result) bool {
	return fetched.InstanceID == "" && len(fetched.Data) == 0 &&
		instance.ID != "" && instance.Machine != "" && len(instance.Documents) > 0
}

// thisInstance returns what is stored, unless it came with a copy of another instance's disk.
// The metadata's id decides where there are two to compare; in an outage, the firmware's does.
func thisInstance(stored *state.Instance, id, machine string) state.Instance {
	current := state.Instance{ID: id, Machine: machine}
	switch {
	case stored == nil:
	case id != "" && stored.ID != "":
		if id == stored.ID {
			current.Documents = stored.Documents
		}
	case machine == stored.Machine:
		current.Documents = stored.Documents
		if id == "" {
			current.ID = stored.ID
		}
	}
	return current
}

func (s *survey) boot(ctx context.Context, instance *state.Instance, fresh []userdata.Document, input diag.Report) Outcome {
	l, input, err := s.chooseUserData(ctx, instance, fresh, input)
	if err != nil {
		return failed(input, err)
	}
	// A kubelet that this run restarts reads these in prestart.
	input.Add(s.decoder.cache()...)
	if s.instance == nil || !slices.Equal(s.instance.Documents, instance.Documents) {
		input.Add(s.saveInstance(*instance)...)
	}
	problems := slices.Concat(input, s.problems)
	if err := s.probe(ctx); err != nil {
		// The files are still worth writing: prestart and the next boot go by them.
		if problems.Add(problemOf(err)); s.in.Facts.Files == nil {
			return refused(problems)
		}
	}
	s.node.program.Remember(s.Root)
	p := plan.Make(s.in)
	p.State.Applied = l.applied
	return s.carryOut(ctx, apply.Job{Plan: p, Live: s.in.Facts.Live, Mode: apply.NoWait}, slices.Concat(problems, p.Problems))
}

// chooseUserData configures with the fresh documents if they are good, and else with the instance's last good ones.
func (s *survey) chooseUserData(ctx context.Context, instance *state.Instance, fresh []userdata.Document, input diag.Report) (loaded, diag.Report, error) {
	with := func(docs []userdata.Document) (loaded, error) {
		s.stack.userData = docs
		l := s.decoder.load(ctx, s.stack, &s.in.State)
		return l, s.configure(ctx, l)
	}
	var withFresh diag.Report
	if !input.Failed() {
		l, err := with(fresh)
		if err != nil || !s.problems.Failed() {
			instance.Documents = fresh
			return l, input, err
		}
		withFresh = s.problems.AtLeast(diag.Failure)
		s.decoder.reach = offline // what could be fetched has been
	}
	l, err := with(instance.Documents)
	// An error that is there either way is not the fresh documents' fault.
	input.Add(slices.DeleteFunc(withFresh, func(p diag.Problem) bool {
		return slices.ContainsFunc(s.problems, func(other diag.Problem) bool { return other.Place == p.Place && other.ID == p.ID })
	})...)
	switch {
	case err != nil:
	case !input.Failed():
		instance.Documents = fresh
		l, err = with(fresh)
	case len(instance.Documents) > 0:
		input.Add(diag.Newf(diag.Warning, "last-good", diag.Place{}, "going on with this instance's last good user-data"))
	default:
		input.Add(diag.Newf(diag.Warning, "no-user-data", diag.Place{}, "going on with the image's settings, without user-data"))
	}
	return l, input, err
}

func (s *survey) saveInstance(instance state.Instance) diag.Report {
	if err := state.Save(s.Root, state.InstancePath, &instance); err != nil {
		return diag.Report{diag.CannotWrite(state.InstancePath, err)}
	}
	return nil
}
