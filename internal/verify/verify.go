// Package verify holds a plan against the facts of the live host. Each check is a pure function.
package verify

import (
	"fmt"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
)

// Status is the outcome of a check.
type Status string

// The statuses.
const (
	Pass    Status = "pass"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Pending Status = "pending" // its service is not up yet
	Skip    Status = "skip"    // it does not apply
)

// Check is one claim about the host, and how it stands.
type Check struct {
	ID      string `json:"id"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Gates means that the check is about what apply brings about, so that apply fails with it.
	Gates bool `json:"-"`
	// Unit is the service whose restart should have made it pass.
	Unit string `json:"-"`
}

// Subject is all that the checks look at.
type Subject struct {
	Plan     plan.Plan
	Wiring   layout.Wiring
	Facts    host.Facts
	Platform host.Platform
	Cloud    string

	Input       diag.Report     // from loading the configuration
	Withheld    diag.Report     // those that kept a setting from the kubelet
	Instance    *state.Instance // nil if boot has never run
	Touched     bool            // nodeboot has been applied here
	Interrupted bool            // a journal is open
}

// Run makes every check. On a tree, those that need a live host are skipped.
func Run(s Subject) []Check {
	var results []Check
	for _, c := range []struct {
		id    string
		run   func(Subject) Check
		gates bool
		unit  string
	}{
		{id: "boot", run: boot},
		{id: "files", run: files, gates: true},
		{id: "containerd.limits", run: limits, gates: true, unit: s.Wiring.RuntimeUnit},
		{id: "containerd.running-limits", run: runningLimits},
		{id: "logind.delay", run: delay, gates: s.Plan.ManagesDelay()},
		{id: "logind.power-key", run: powerKey},
		{id: "kubelet.config", run: kubeletConfig, gates: true, unit: s.Wiring.KubeletUnit},
		{id: "kubelet.inhibitor", run: inhibitor, gates: s.Plan.NeedsLock()},
		{id: "shutdown.bypass", run: bypass},
		{id: "shutdown.window", run: window},
		{id: "sysctls", run: sysctls, gates: true},
	} {
		result := is(Skip, "needs a live host")
		if s.Facts.Live != nil || c.id == "files" {
			result = c.run(s)
		}
		result.ID, result.Gates, result.Unit = c.id, c.gates, c.unit
		results = append(results, result)
	}
	return results
}

const runApply = "nodeboot apply"

func is(status Status, format string, args ...any) Check {
	return Check{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (c Check) fix(format string, args ...any) Check {
	c.Fix = fmt.Sprintf(format, args...)
	return c
}

// down is the outcome of a check whose service has no process.
func down(service host.Service) Check {
	switch {
	case !service.Loaded():
		return is(Skip, "%s is not installed", service.Name)
	case service.Crashing():
		return is(Fail, "%s keeps exiting", service.Name).fix("see why with: journalctl -u %s", service.Name)
	default:
		return is(Pending, "%s is not running", service.Name).fix("systemctl start %s", service.Name)
	}
}
