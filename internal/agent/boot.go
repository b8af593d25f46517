package agent

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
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
	options := source.Options{Root: a.Root, Name: req.Source, Endpoint: req.Endpoint, Progress: a.Progress}
	// A failure to read this is reported below.
	if known, _ := state.Load[state.Instance](a.Root, state.InstancePath); known != nil && len(known.Documents) > 0 {
		options.HadUserData = known.ID
	}
	fetched, err := source.Fetch(fetching, options)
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
		s := a.open(online)
		if barred := s.barred(); barred.Failed() {
			return refused(append(input, barred...))
		}
		r := a.Root.Reader()
		instance := thisInstance(s.instance, fetched.InstanceID, source.MachineID(r))
		instance.LastBoot = state.Boot{BootID: host.BootID(r), Source: fetched.Source}
		if r.Err() != nil && s.instance != nil && fetched.InstanceID == "" { // there is no telling whose disk this is
			return refused(append(input, r.Problems()...))
		}
		if err == nil && !fetched.Unconfirmed && fetched.Source != source.None {
			instance.Types = userdata.Types(fetched.Data)
		}
		// A seed drive may be ejected after the first boot, and cloud-init may miss its cloud.
		if fetched.Unconfirmed && instance.ID != "" && len(instance.Documents) > 0 {
			docs = instance.Documents
			input.Add(diag.Newf(diag.Warning, "source-gone", diag.Place{}, "this instance's source of user-data is gone; going on with its last good user-data").
				Fixf("Name the source with NODEBOOT_SOURCE in /etc/default/nodeboot. The source none drops those settings."))
		}
		metadata := func() diag.Report { return s.fetchMetadata(ctx, options, req.FetchTimeout) }
		return s.boot(ctx, instance, metadata, &layer{docs: docs, problems: input}, r.Problems())
	})
}

// thisInstance returns what is stored, unless it came with a copy of another instance's disk.
// The metadata's id decides where there are two to compare; in an outage, the firmware's does.
func thisInstance(stored *state.Instance, id, machine string) state.Instance {
	switch {
	case stored == nil:
	case id != "" && id == stored.ID, (id == "" || stored.ID == "") && machine == stored.Machine:
		return state.Instance{ID: cmp.Or(id, stored.ID), Machine: machine, Documents: stored.Documents, Types: stored.Types, Metadata: stored.Metadata, Flawed: stored.Flawed}
	}
	return state.Instance{ID: id, Machine: machine}
}

func (s *survey) boot(ctx context.Context, instance state.Instance, fetchMetadata func() diag.Report, fresh *layer, problems diag.Report) Outcome {
	stored := s.instance
	s.instance = &instance
	problems.Add(s.chooseUserData(ctx, fresh)...)
	problems.Add(fetchMetadata()...)
	// A kubelet that this run restarts reads these in prestart.
	problems.Add(s.decoder.cache()...)
	if stored == nil || !slices.Equal(stored.Documents, instance.Documents) {
		problems.Add(s.saveInstance()...)
	}
	if err := s.probe(ctx); err != nil {
		problems.Add(problemOf(err)) // the files are still worth writing: prestart and the next boot go by them
	}
	s.program.Remember(s.Root)
	// An outage costs no setting where the instance's user-data is known from before.
	lost := slices.Clone(problems)
	known := len(s.lastGood(userData)) > 0 || stored != nil && stored.ID != "" && stored.ID == instance.ID && !stored.Flawed
	if len(fresh.docs) == 0 && !fresh.problems.Has(diag.Invalid) && known {
		lost = without(lost, fresh.problems)
	}
	noted := s.noteBootFailures(lost)
	outcome := s.carryOutWhatItCan(ctx)
	outcome.Problems.Add(s.forgetChanged(outcome.Plan)...)
	if err := cmp.Or(noted, s.noteBootFailures(slices.Concat(lost, outcome.Problems))); err != nil {
		outcome.Problems.Add(problemOf(err))
	}
	outcome.Problems = slices.Concat(problems, outcome.Problems).Distinct()
	instance.LastBoot.Errors = outcome.Problems.AtLeast(diag.Failure).Causes()
	outcome.Problems = append(outcome.Problems, s.saveInstance()...).Distinct()
	return outcome
}

// chooseUserData configures with the fresh user-data, or with the instance's own where that is better, and notes which.
func (s *survey) chooseUserData(ctx context.Context, fresh *layer) diag.Report {
	var problems diag.Report
	fresh.decode(ctx, &s.decoder)
	if s.layers[userData] = fresh; fresh.problems.Failed() && len(config.Merge(fresh.decoded)) == 0 {
		s.layers[userData], problems = &layer{docs: s.instance.Documents, excused: s.instance.Flawed}, fresh.problems
	} else if i := slices.IndexFunc(s.faults, func(p diag.Problem) bool { return p.Place.Source == state.InstancePath }); i >= 0 {
		s.userDataLost = false
		if s.faults[i].ID == state.Damaged {
			s.faults[i] = diag.Newf(diag.Warning, state.Damaged, diag.In(state.InstancePath), "the stored copy of the user-data is damaged, and is replaced")
		}
	}
	s.configureOrFallBack(ctx)
	problems.Add(s.problems...)

	used, goingOn := s.layers[userData], func(id, with string) {
		problems.Add(diag.Newf(diag.Warning, id, diag.Place{}, "going on with %s", with))
	}
	if used == fresh && (s.instance.Flawed || !slices.Equal(fresh.docs, s.instance.Documents)) {
		s.instance.Documents, s.instance.Flawed = fresh.docs, !fresh.passed(s.errors())
	}
	switch {
	case s.instance.Flawed && used != fresh:
		goingOn("bad-keys", "this instance's earlier user-data, but without its bad keys")
	case s.instance.Flawed:
		goingOn("bad-keys", "the user-data, but without its bad keys")
	case used != fresh && len(used.docs) > 0:
		goingOn("last-good", "this instance's last good user-data")
	case used != fresh && !s.userDataLost:
		goingOn("no-user-data", "the image's settings, without user-data")
	}
	return problems
}

// saveInstance stores the instance twice. It never puts "no user-data" in the place of some that could not be read.
func (s *survey) saveInstance() (problems diag.Report) {
	if s.userDataLost {
		return nil
	}
	for _, path := range []string{state.InstancePath, state.InstanceSpare} {
		if stored, _ := s.Root.ReadFile(path); bytes.Equal(stored, state.Encode(s.instance)) {
			continue
		}
		err := state.Replaceable(s.Root, path)
		if err == nil {
			err = state.Save(s.Root, path, s.instance)
		}
		if err != nil {
			problems.Add(problemOf(err))
		}
	}
	return problems
}
