package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
)

// kubeletDown returns the outcome for a kubelet that cannot be checked yet.
func kubeletDown(s Subject) (Check, bool) {
	service, awaits := s.Facts.Live.Kubelet, s.Wiring.Kubelet.Awaits
	switch {
	case s.Wiring.Carrier == layout.NoKubelet:
		return is(Skip, "no kubelet is installed"), true
	case awaits != "" && !service.HoldsLock:
		return is(Pending, "the kubelet waits to be joined: %s is not there yet", awaits).fix("join the node; nodeboot follows by itself"), true
	case !service.Running():
		return down(service), true
	case s.Plan.Drift.RuntimeDown:
		return down(s.Facts.Live.Runtime), true
	case s.Plan.Drift.StaleKubelet:
		return awaitsGenerator(s, "the kubelet's files"), true
	}
	return Check{}, false
}

func awaitsGenerator(s Subject, what string) Check {
	g := s.Wiring.Generator
	return is(Pending, "%s has not written the planned settings to %s yet", g.Name, what).
		fix("reboot, or: systemctl restart %s && nodeboot apply", g.Unit)
}

func kubeletConfig(s Subject) Check {
	if check, isDown := kubeletDown(s); isDown {
		return check
	}
	if len(s.Withheld) > 0 {
		return is(Fail, "withheld from kubelet %s:\n%s", s.Wiring.Kubelet.Version, strings.Join(causes(s.Withheld), "\n")).fix("%s", s.Withheld[0].Fix)
	}
	if why := s.Plan.Drift.Kubelet; why != "" {
		return is(Fail, "the kubelet needs a restart: %s", why).fix(runApply)
	}
	// The unit's files have been planned against. The process may have been started from older ones.
	var words []kubelet.Text
	for _, word := range s.Facts.Live.Kubelet.Argv {
		if s.Wiring.Carrier != layout.KubeletArg { // there, the main process has flags of its own
			words = append(words, kubelet.Text{Text: word})
		}
	}
	for _, flag := range kubelet.Entries(kubelet.ParseCommandLine(words)) {
		if slices.ContainsFunc(s.Plan.Goal.Fields, func(e kubelet.Entry) bool { return e.Key == flag.Key && e.Value != flag.Value }) {
			return is(Fail, "the running kubelet's --%s shadows %s%s", flag.Arg.Name, config.FieldPrefix, flag.Key).
				fix("systemctl daemon-reload && systemctl restart %s", s.Wiring.KubeletUnit)
		}
	}
	if len(s.Plan.Goal.Fields)+len(s.Plan.Goal.Args) == 0 {
		return is(Pass, "kubelet %s runs with the host's own settings", s.Wiring.Kubelet.Version)
	}
	return is(Pass, "kubelet %s started with the planned settings", s.Wiring.Kubelet.Version)
}

func inhibitor(s Subject) Check {
	// A kubelet takes its lock once the runtime has answered it, which takes a while on a busy node.
	const startup = 45 * time.Second
	live, need := s.Facts.Live, s.Plan.Goal.Periods.Need()
	check, isDown := kubeletDown(s)
	switch {
	case need == 0 && s.Wiring.Kubelet.Awaits == "":
		return shutdownOff()
	case isDown:
		return check
	case live.LogindErr != nil:
		return silentLogind(live.LogindErr)
	case live.Kubelet.HoldsLock:
		return is(Pass, "the kubelet delays shutdown: %s", s.Plan.Goal.Periods)
	case s.Plan.Drift.Kubelet != "":
		return is(Fail, "the kubelet holds no shutdown lock: it was started without the planned periods").fix(runApply)
	case live.Logind.Delay < need:
		return is(Fail, "the kubelet holds no shutdown lock, because logind's delay is too short").fix(runApply)
	case live.Now.Sub(live.Kubelet.Started) < startup:
		return is(Pending, "the kubelet has not taken its shutdown lock yet").fix("nodeboot verify --wait 2m")
	default:
		return is(Fail, "the kubelet holds no shutdown lock, and tries for one only as it starts").fix(runApply)
	}
}
