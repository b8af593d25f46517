package plan

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/unitfile"
)

// kubelet plans the kubelet's fields and flags, and what carries them to it.
func (p *planner) kubelet() {
	w := p.in.Wiring
	want := p.in.Settings.KubeletEntries()
	shutdown, _, _ := config.Get[config.Shutdown](p.in.Settings, config.KeyPeriods)
	asked := len(want) > 0 || shutdown.Mode == config.Enabled || shutdown.Mode == config.Exact

	var delivery kubelet.Delivery
	switch {
	case w.Carrier == layout.NoKubelet:
		p.skipped(asked, "no kubelet is installed, so its settings and graceful shutdown are skipped",
			"Apply again once it is installed, or name the one to come under host in the configuration.")
		return
	case w.Obstacle != nil:
		obstacle := *w.Obstacle
		if !asked {
			obstacle.Severity = diag.Warning
		}
		p.Problems.Add(obstacle)
		if obstacle.ID == host.Unreadable {
			p.keepKubeletFiles()
		}
	case w.Kubelet.Version == 0:
		p.skipped(false, "the kubelet's version is unknown, so its settings are left until it starts", "")
		p.keepKubeletFiles()
	default:
		delivery = p.deliver(p.startable(want))
	}
	p.inEffect(delivery)

	// With nothing to say now, prestart is still needed: an upgrade or a join can bring periods.
	follow := asked || shutdown.Mode != config.Unmanaged
	switch w.Carrier {
	case layout.KubeletArg:
		p.carryByKubeletArg(delivery)
	case layout.NodeConfig:
		p.carryByNodeConfig(delivery)
	default:
		if follow {
			p.carryByEnvironment(delivery)
		}
		return
	}
	if follow {
		p.unitLines[w.KubeletUnit] = append(p.unitLines[w.KubeletUnit], p.prestartLine())
	}
}

// keepKubeletFiles keeps what an earlier plan wrote, when this one knows too little of the kubelet to replace it.
func (p *planner) keepKubeletFiles() {
	for _, path := range []string{p.in.Wiring.SettingsFile, p.in.Wiring.ArgsFile, host.LogindDropIn} {
		if _, exists := p.in.Facts.Files[path]; exists {
			p.hold(path)
		}
	}
}

// prestartLine lets the unit start even if nodeboot fails, or is gone.
func (p *planner) prestartLine() string {
	return "ExecStartPre=-" + strings.ReplaceAll(unitfile.JoinWords([]string{p.in.Self}), "%", "%%") + " prestart"
}

func (p *planner) skipped(asked bool, message, fix string) {
	problem := diag.Problem{ID: "kubelet-skipped", Severity: diag.Note, Message: message, Fix: fix}
	if asked {
		problem.Severity = diag.Warning
	}
	p.Problems.Add(problem)
}

// startable withholds protectKernelDefaults from a kubelet that is about to start on a kernel that would make it exit.
func (p *planner) startable(want []kubelet.Entry) []kubelet.Entry {
	if p.in.Scope != KubeletStart {
		return want
	}
	for _, s := range p.in.Settings.KernelDefaults() {
		if value, known := p.in.Facts.Sysctls.Kernel[s.SysctlName()]; known && value != s.Value.String() {
			p.Problems.Add(diag.Newf(diag.Failure, "withheld", s.Origin, "protectKernelDefaults is withheld, because %s is %s and not %s", s.SysctlName(), value, s.Value).
				Fixf("Run \"nodeboot apply\", which sets the sysctls too."))
			return slices.DeleteFunc(want, func(e kubelet.Entry) bool { return config.FromKubelet(e).Key == config.KeyProtectKernelDefaults })
		}
	}
	return want
}

func (p *planner) deliver(want []kubelet.Entry) kubelet.Delivery {
	w := p.in.Wiring
	delivery, problems := w.Kubelet.Deliver(slices.Concat(want, p.periods(want)), w.MergedFile != "")
	p.Problems.Add(problems...)
	for _, theirs := range p.laterEntries() {
		for _, ours := range delivery.Fields {
			if ours.Key == theirs.Key && ours.Value != theirs.Value {
				p.outranked(config.FromKubelet(ours), theirs.Place, config.Kubelet{Entry: theirs}.String())
			}
		}
	}
	p.Goal.Fields = delivery.Fields
	return delivery
}

// laterEntries is what the host's drop-ins set after nodeboot's own.
func (p *planner) laterEntries() []kubelet.Entry {
	var entries []kubelet.Entry
	for _, file := range p.in.Wiring.Kubelet.DropIns[p.in.Wiring.Kubelet.Earlier:] {
		entries = append(entries, file.Entries...)
	}
	return entries
}

// inEffect works out what the kubelet will run with.
func (p *planner) inEffect(delivery kubelet.Delivery) {
	baseline := p.in.Wiring.Kubelet
	setup := baseline.Setup
	setup.DropIns = baseline.DropIns[:baseline.Earlier]
	setup = setup.With(delivery, p.in.Wiring.MergedFile != "")
	setup.DropIns = slices.Concat(setup.DropIns, baseline.DropIns[baseline.Earlier:])
	if merged := p.in.Wiring.MergedFile; merged != "" && len(delivery.Fields) > 0 {
		setup.Args = append(setup.Args, kubelet.Arg{Name: "config", Value: merged, Place: diag.In("nodeboot")})
	}
	p.Goal.Periods = periodsOf(setup)
	p.Goal.Healthz = healthz(setup)
	for _, r := range setup.Effective() {
		p.explainKubelet(r)
	}
}

func healthz(setup kubelet.Setup) string {
	address, _ := setup.Lookup("healthzBindAddress")
	port, _ := setup.Lookup("healthzPort")
	if port.Value == "0" {
		return ""
	}
	ip := net.ParseIP(address.Value.String())
	if ip == nil || ip.IsUnspecified() {
		ip = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + net.JoinHostPort(ip.String(), string(cmp.Or(port.Value, "10248"))) + "/healthz"
}
