package plan

import (
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/unitfile"
)

// shutdownByDefaultSince is the first kubelet that gets graceful shutdown without being asked.
const shutdownByDefaultSince kubelet.Version = 30

// longestDelay stands in for a host's "infinity", which overflows in the kubelet to less than any period.
const longestDelay = 365 * 24 * time.Hour

func defaultPeriods() kubelet.Periods {
	return kubelet.Periods{Total: 45 * time.Second, Critical: 15 * time.Second}
}

// periods returns the fields that nodeboot sets for graceful shutdown. others are its other kubelet settings.
func (p *planner) periods(others []kubelet.Entry) []kubelet.Entry {
	baseline := p.in.Wiring.Kubelet
	asked, s, _ := config.Get[config.Shutdown](p.in.Settings, config.KeyPeriods)
	hostHasPeriods := periodsOf(baseline.Setup).Need() > 0
	periods, origin := asked.Periods, s.Origin
	switch {
	case asked.Mode == config.Exact:
	case !hostHasPeriods && asked.Mode != config.Unmanaged && p.defaultMustWait():
		p.skipped(false, "default shutdown periods are left until boot, since they would outrank any in the node's user-data", "")
		return nil
	case asked.Mode == config.Enabled && !hostHasPeriods:
		periods = defaultPeriods()
	case asked.Mode == config.Default && !hostHasPeriods && baseline.Version >= shutdownByDefaultSince && !p.hostHasLastWord():
		periods, origin = defaultPeriods(), byDefault
	default:
		return nil
	}
	if gate, closed := p.closedGate(periods, others); closed {
		if asked.Mode != config.Default {
			p.Problems.Add(diag.Newf(diag.Failure, "gate-off", origin, "shutdown: %s turns %s off, and the kubelet exits if it gets periods all the same", gate.Place, gate.Key).
				Fixf("Remove that feature gate, or set \"shutdown: unmanaged\"."))
		}
		return nil
	}
	return periods.Entries(baseline.Version, origin)
}

// hostHasLastWord reports whether a drop-in after nodeboot's own sets a period, which no default could change.
func (p *planner) hostHasLastWord() bool {
	return slices.ContainsFunc(p.laterEntries(), func(e kubelet.Entry) bool { return kubelet.IsPeriodKey(e.Key) })
}

// closedGate finds a feature gate that these periods need and that is turned off.
func (p *planner) closedGate(periods kubelet.Periods, ours []kubelet.Entry) (kubelet.Entry, bool) {
	var keys []string
	if periods.Need() > 0 {
		keys = append(keys, "featureGates.GracefulNodeShutdown")
	}
	if periods.ByPriority != nil {
		keys = append(keys, "featureGates.GracefulNodeShutdownBasedOnPodPriority")
	}
	for _, key := range keys {
		gate, _ := p.in.Wiring.Kubelet.Lookup(key)
		if i := slices.IndexFunc(ours, func(e kubelet.Entry) bool { return e.Key == key }); i >= 0 {
			gate = ours[i]
		}
		if gate.Value == "false" {
			return gate, true
		}
	}
	return kubelet.Entry{}, false
}

func periodsOf(setup kubelet.Setup) kubelet.Periods {
	var entries []kubelet.Entry
	for _, r := range setup.Effective() {
		entries = append(entries, r.Entry)
	}
	return kubelet.PeriodsOf(entries)
}

// logind plans a delay that covers the periods, whoever set them.
func (p *planner) logind() {
	files, need := p.in.Facts.Logind, max(p.Goal.Periods.Need(), p.delayInUse())
	baseline := config.Setting{Key: config.KeyInhibitDelayMax, Value: files.Baseline.Value, Origin: files.Baseline.Place}
	shutdown, _, _ := config.Get[config.Shutdown](p.in.Settings, config.KeyPeriods)
	if p.in.Wiring.Kubelet.Version == 0 {
		need = shutdown.Periods.Need() // for the kubelet that is yet to come
	}
	delay, s, asked := config.Get[time.Duration](p.in.Settings, config.KeyInhibitDelayMax)
	if asked && delay < need {
		p.Problems.Add(config.DelayTooShort(s, delay, need))
		asked = false
	}
	if !asked {
		if need == 0 || shutdown.Mode == config.Unmanaged {
			if baseline.Origin.Source != "" {
				p.Settings = append(p.Settings, baseline)
			}
			return
		}
		// The delay is one ceiling for every program's lock, so it is never lowered unasked.
		delay = max(need, min(files.Baseline.Value, longestDelay))
		s = config.Setting{Key: config.KeyInhibitDelayMax, Value: delay, Origin: byDefault}
	}
	if !files.Outranks {
		p.Goal.Delay = delay
	} else if files.Others.Value != delay {
		p.outranked(s, files.Others.Place, "InhibitDelayMaxSec="+unitfile.TimeSpan(files.Others.Value))
	}
	if baseline.Origin.Source != "" {
		s = s.Over(baseline)
	}
	p.Settings = append(p.Settings, s)
	p.own(host.LogindDropIn, publicMode, "[Login]\nInhibitDelayMaxSec="+unitfile.TimeSpan(delay)+"\n")
}
