package config

import (
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// The kubelet versions from which each part of graceful shutdown is on without a feature gate.
const (
	shutdownSince kubelet.Version = 21
	prioritySince kubelet.Version = 24
)

// Checked is the outcome of Check.
type Checked struct {
	Settings Settings // the ones that can be applied
	Problems diag.Report
	Withheld diag.Report // those of the problems that keep a setting from the kubelet
}

// Check holds merged settings against each other and against a kubelet.
// nrOpen is the host's fs.nr_open, or 0 where there is no kernel to ask.
func Check(ss Settings, target kubelet.Target, nrOpen rlimit.Amount) Checked {
	c := checker{settings: ss, withheld: map[string]bool{}}
	c.kubelet(target)
	c.periods(target.Version)
	withheld := c.problems.AtLeast(diag.Failure)
	c.delay()
	c.nofile(nrOpen)
	c.kernelDefaults()
	accepted := slices.DeleteFunc(slices.Clone(ss), func(s Setting) bool { return c.withheld[s.Key] })
	return Checked{Settings: accepted, Problems: c.problems, Withheld: withheld}
}

type checker struct {
	settings Settings
	withheld map[string]bool
	problems diag.Report
}

func (c *checker) withhold(s Setting, p diag.Problem) {
	c.withheld[s.Key] = true
	c.problems.Add(p)
}

func (c *checker) kubelet(target kubelet.Target) {
	entries := c.settings.KubeletEntries()
	if target.Version != 0 && target.Version < kubelet.Oldest {
		for _, e := range entries {
			s := FromKubelet(e)
			c.withhold(s, diag.Newf(diag.Invalid, "kubelet-too-old", s.Origin, "%s: nodeboot configures kubelets from 1.21 on, and this one is %s", s.Key, target.Version).
				Fixf("Upgrade the kubelet, or remove the setting."))
		}
		return
	}
	accepted, problems := target.Check(entries)
	c.problems.Add(problems...)
	for _, e := range entries {
		c.withheld[FromKubelet(e).Key] = true
	}
	for _, e := range accepted {
		delete(c.withheld, FromKubelet(e).Key)
	}
}

func (c *checker) periods(version kubelet.Version) {
	shutdown, s, _ := Get[Shutdown](c.settings, KeyPeriods)
	switch {
	case version == 0:
	case version < shutdownSince && (shutdown.Mode == Enabled || shutdown.Periods.Need() > 0):
		c.withhold(s, diag.Newf(diag.Invalid, "kubelet-too-old", s.Origin, "shutdown: graceful shutdown needs kubelet %s, and this one is %s", shutdownSince, version).
			Fixf("Upgrade the kubelet, or remove the setting."))
	case version < shutdownSince:
		c.withheld[KeyPeriods] = shutdown.Mode == Exact // it is off already
	case version < prioritySince && shutdown.Periods.ByPriority != nil:
		c.withhold(s, diag.Newf(diag.Invalid, "kubelet-too-old", s.Origin, "shutdown.byPodPriority needs kubelet %s, and this one is %s", prioritySince, version).
			Fixf("Use gracePeriod and criticalPodsGracePeriod, or upgrade the kubelet."))
	}
}

func (c *checker) delay() {
	shutdown, _, _ := Get[Shutdown](c.settings, KeyPeriods)
	if delay, s, ok := Get[time.Duration](c.settings, KeyInhibitDelayMax); ok && delay < shutdown.Periods.Need() {
		c.withhold(s, DelayTooShort(s, delay, shutdown.Periods.Need()))
	}
}

// DelayTooShort is the problem of an inhibitDelayMax that does not cover the periods.
func DelayTooShort(s Setting, delay, need time.Duration) diag.Problem {
	return diag.Newf(diag.Invalid, "delay-too-short", s.Origin, "%s: %s is less than the %s that the kubelet needs, so it would take no lock", s.Key, diag.Seconds(delay), diag.Seconds(need)).
		Fixf("Give at least %s, or leave it out to have it follow the periods.", diag.Seconds(need))
}

func (c *checker) nofile(nrOpen rlimit.Amount) {
	limit, s, ok := Get[Limit](c.settings, LimitKey(rlimit.NoFile))
	if !ok {
		return
	}
	if limit.Soft == rlimit.Infinity {
		meaning := "1048576 on some hosts and 1073741816 on others"
		if nrOpen != 0 {
			meaning = nrOpen.String() + " on this host"
		}
		c.problems.Add(diag.Newf(diag.Warning, "nofile-infinity", s.Origin, "%s: infinity means %s, and programs that size tables by the soft limit can run out of memory", s.Key, meaning).
			Fixf("Write high, or a number."))
	}
	text, ceiling, ok := Get[Text](c.settings, SysctlPrefix+string(sysctl.NrOpen))
	if !ok || limit.Hard == rlimit.Infinity {
		return
	}
	if n, err := parseAmount(rlimit.NoFile, string(text)); err == nil && n < limit.Hard {
		c.withhold(ceiling, diag.Newf(diag.Invalid, "sysctl-conflict", ceiling.Origin, "%s: %s is below the hard nofile limit of %s from %s", ceiling.Key, n, limit.Hard, s.Origin).
			Fixf("Remove the sysctl: nodeboot raises it as far as the limit needs."))
	}
}

// KeyProtectKernelDefaults makes the kubelet exit unless the kernel has the values of KernelDefaults.
const KeyProtectKernelDefaults = FieldPrefix + "protectKernelDefaults"

// KernelDefaults returns the sysctls that protectKernelDefaults brings with it, if it is on.
func (ss Settings) KernelDefaults() Settings {
	protect, s, _ := Get[Kubelet](ss, KeyProtectKernelDefaults)
	if protect.Value != "true" {
		return nil
	}
	return kubeletSysctls(s.Origin)
}

// kubeletSysctls are the values that every kubelet insists on: it sets them as it starts, or exits.
func kubeletSysctls(origin diag.Place) Settings {
	needs := func(name, value string) Setting {
		return Setting{Key: SysctlPrefix + name, Value: Text(value), Origin: origin}
	}
	return Settings{
		needs("kernel.keys.root_maxbytes", "25000000"),
		needs("kernel.keys.root_maxkeys", "1000000"),
		needs("kernel.panic", "10"),
		needs("kernel.panic_on_oops", "1"),
		needs("vm.overcommit_memory", "1"),
		needs("vm.panic_on_oom", "0"),
	}
}

func (c *checker) kernelDefaults() {
	for _, needed := range kubeletSysctls(diag.Place{}) {
		if value, s, ok := Get[Text](c.settings, needed.Key); ok && value != needed.Value {
			c.withhold(s, diag.Newf(diag.Invalid, "sysctl-conflict", s.Origin, "%s: the kubelet sets this to %s at each start, or with protectKernelDefaults exits", s.Key, needed.Value).
				Fixf("Remove the sysctl: no other value can last on a node."))
		}
	}
}
