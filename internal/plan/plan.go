// Package plan decides what a host should have, and what it takes to get there. It touches nothing.
package plan

import (
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// Scope is how much of the host a plan is about.
type Scope int

// The scopes.
const (
	Everything   Scope = iota
	KubeletStart       // the kubelet's settings and logind's delay, just before the kubelet starts
	Nothing            // no resource at all, which reverts
)

// Input is all that a plan depends on.
type Input struct {
	Settings config.Settings // checked
	Wiring   layout.Wiring
	Facts    host.Facts
	State    state.State
	BadFlags diag.Report // the host's own flags that the installed kubelet would exit on
	Scope    Scope

	Self      string     // nodeboot's own path on the host
	Save      []Resource // documents to store along with the change
	Drop      []string   // other files to remove along with it
	Force     bool
	NoRestart bool
}

// Plan is the way from what a host has to what it should have.
// A refusal is in Problems, and the rest of the plan is safe to carry out in spite of it.
type Plan struct {
	Resources []Resource
	Changes   []Change   // in an order where each prefix boots
	Actions   []Action   // in order, after the changes
	AtStart   []Resource // what prestart writes under /run
	Held      []string   // files that differ from their resource, and are left as they are
	Goal      Goal
	Drift     Drift
	Settings  config.Settings // in effect afterwards, defaults and the host's own included
	State     state.State     // to store with the changes
	Problems  diag.Report
	Holdups   diag.Report // those of the problems that are about a reload or a restart, and not about a file

	PrivateDirs []string // to be made for root alone, if a change needs them
}

// Goal is what the live host is held against.
type Goal struct {
	Limits  rlimit.Set      // that nodeboot sets
	Periods kubelet.Periods // whoever sets them
	Delay   time.Duration   // that logind's files give afterwards
	Fields  []kubelet.Entry // that nodeboot gives the kubelet
	Args    []kubelet.Arg   // likewise
	Sysctls map[sysctl.Name]string
	Healthz string // the URL at which the kubelet says that it is up, if it has one
}

// Drift is how the host differs from the goal before the plan is carried out.
type Drift struct {
	Limits           rlimit.Set // what a new container gets now, as far as that is known
	RuntimeDown      bool       // the kubelet runs, but could not start again until its runtime does
	Runtime, Kubelet string     // why the running service is out of date, or ""
	// These files come from a generator that has yet to run with the plan, so no restart would help.
	StaleKubelet, StaleSpec bool
}

// Kind is how much of a resource is nodeboot's.
type Kind int

// The kinds.
const (
	Owned  Kind = iota // a whole generated file
	Keys               // some keys in someone else's file
	Saved              // a document, kept as the user gave it
	Sysctl             // a live kernel parameter
)

// Resource is one thing that nodeboot keeps in a certain state.
type Resource struct {
	Kind    Kind
	Path    string
	Content []byte
	Mode    fs.FileMode
	Sysctl  sysctl.Name
}

// Op is what a change does to its path.
type Op string

// The operations, as JSON output names them.
const (
	Create Op = "create"
	Update Op = "update"
	Remove Op = "remove"
)

// Change brings one resource about, or removes one.
type Change struct {
	Resource
	Op     Op
	Before []byte
}

// HoldsCredentials reports whether the content is unfit to print. It goes by the text,
// since a credential that is being removed is in no setting.
func (c Change) HoldsCredentials() bool {
	credential := regexp.MustCompile(`(?i)staticPodURL|manifest[-_]url|password|://[^/\s]*@|://\S*\?`)
	return c.Mode&0o044 == 0 && (credential.Match(c.Before) || credential.Match(c.Content))
}

// Verb is a request to systemd.
type Verb int

// The verbs, in the order that a plan uses them.
const (
	ReloadSystemd Verb = iota
	RereadLogind
	Restart
)

// Action is one step that brings changed files into effect.
type Action struct {
	Verb Verb
	Unit string
	Why  string
}

// Changed reports whether there is anything to do.
func (p Plan) Changed() bool { return len(p.Changes) > 0 || len(p.Actions) > 0 }

// Restarts lists the units that the plan restarts.
func (p Plan) Restarts() []string {
	var units []string
	for _, a := range p.Actions {
		if a.Verb == Restart {
			units = append(units, a.Unit)
		}
	}
	return units
}

// Touches reports whether the plan changes any of these paths.
func (p Plan) Touches(paths ...string) bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return slices.Contains(paths, c.Path) })
}

// planner builds a Plan from an Input.
type planner struct {
	Plan
	in Input
	// unitLines holds the [Service] lines for each unit. On some hosts one unit is both the runtime and the kubelet.
	unitLines map[string][]string
	unmerged  unmerged
}

// Make plans.
func Make(in Input) Plan {
	p := &planner{in: in, unitLines: map[string][]string{}}
	p.State = in.State
	p.State.Runs, p.State.Sysctls = maps.Clone(in.State.Runs), maps.Clone(in.State.Sysctls)
	p.State.Reverted = false
	p.Goal.Delay = in.Facts.Logind.Others.Value
	p.unmerge()
	p.keepPointedAt()

	if in.Scope == Everything {
		p.limits()
		p.sysctls()
	}
	if in.Scope != KubeletStart {
		p.specs()
	}
	if in.Scope != Nothing {
		p.kubelet()
		p.logind()
	} else if in.Wiring.Carrier == layout.NodeConfig {
		p.noteHandover(nil, nil)
	}
	if in.Scope == Everything {
		p.unitDropIns()
	}
	p.diffFiles()
	p.diffSysctls()
	aboutFiles := len(p.Problems)
	p.actions()
	p.Holdups = slices.Clone(p.Problems[aboutFiles:])
	p.Settings.Sort()
	return p.Plan
}

// byDefault is the origin of what no document and no host file gave.
var byDefault = diag.In("default")

// IsDefault reports whether a setting's value is nodeboot's own default.
func IsDefault(s config.Setting) bool { return s.Origin == byDefault }

func (p *planner) outranked(s config.Setting, winner diag.Place, value string) {
	p.Problems.Add(diag.Newf(diag.Failure, "outranked", winner,
		"this file loads after nodeboot's own and gives %s, so %s would not become %s", value, s.Key, s.Value).
		Fixf("Remove that line, or rename the file so that it sorts before %s.", host.OwnName))
}
