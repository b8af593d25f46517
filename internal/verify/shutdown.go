package verify

import (
	"cmp"
	"time"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/systemd"
	"github.com/nodeboot/nodeboot/internal/unitfile"
)

func silentLogind(err error) Check {
	return is(Fail, "%v", err).fix("%s", systemd.SilentLogind(err).Fix)
}

func shutdownOff() Check { return is(Skip, "graceful shutdown is off") }

func delay(s Subject) Check {
	live, need, file := s.Facts.Live, s.Plan.Goal.Periods.Need(), s.Facts.Logind.Current
	switch {
	case need == 0 && !s.Plan.ManagesDelay():
		return shutdownOff()
	case live.LogindErr != nil:
		return silentLogind(live.LogindErr)
	}
	waits, cause := diag.Seconds(live.Logind.Delay), "set by "+cmp.Or(file.Place.Source, "logind's own default")
	if file.Value != live.Logind.Delay {
		cause = "logind has not read its files since they changed"
	}
	switch {
	case live.Logind.Delay == unitfile.Forever && need > 0:
		return is(Fail, "logind waits for ever, which the kubelet reads as no time at all\n%s", cause).fix("give InhibitDelayMaxSec a number, or run %s", runApply)
	case live.Logind.Delay < need && !s.Plan.ManagesDelay():
		return is(Fail, "logind waits %s, the kubelet needs %s\n%s", waits, diag.Seconds(need), cause).
			fix("raise InhibitDelayMaxSec, or remove \"shutdown: unmanaged\" and run %s", runApply)
	case live.Logind.Delay < need:
		return is(Fail, "logind waits %s, the kubelet needs %s\n%s", waits, diag.Seconds(need), cause).fix(runApply)
	case s.Plan.ManagesDelay() && live.Logind.Delay < s.Plan.Goal.Delay:
		return is(Fail, "logind waits %s, not the planned %s\n%s", waits, diag.Seconds(s.Plan.Goal.Delay), cause).fix(runApply)
	}
	return is(Pass, "logind waits %s, the kubelet needs %s", waits, diag.Seconds(need))
}

func powerKey(s Subject) Check {
	live := s.Facts.Live
	switch {
	case s.Plan.Goal.Periods.Need() == 0:
		return shutdownOff()
	case live.LogindErr != nil:
		return silentLogind(live.LogindErr)
	case s.Platform.AcpidHandler != "":
		return is(Warn, "acpid acts on the power button too, by %s, and its command may go round logind", s.Platform.AcpidHandler).
			fix("remove that rule, or have it run: systemctl poweroff")
	case live.Logind.PowerKey != "poweroff":
		return is(Fail, "logind answers the power button with %q, so a cloud's stop does not shut the node down in order\nset by %s",
			live.Logind.PowerKey, cmp.Or(s.Facts.Logind.PowerKey.Source, "a file that has since changed")).
			fix("set HandlePowerKey=poweroff there, then: systemctl restart systemd-logind")
	}
	for _, lock := range live.Logind.Inhibitors {
		if lock.Mode != "delay" && (lock.Covers("handle-power-key") || lock.Covers("shutdown") && !s.Facts.Logind.KeyIgnoresLocks) {
			return is(Fail, "%q (PID %d) blocks %s, so logind ignores the power button: %q", lock.Who, lock.PID, lock.What, lock.Why).
				fix("wait for that program, or stop it")
		}
	}
	return is(Pass, "the power button leads through logind to a power-off")
}

// bypass knows which systemd versions send root's commands through logind. Only those wait for a lock.
func bypass(s Subject) Check {
	const systemctlWaits, rebootWaits = 227, 251
	switch version := s.Facts.Live.Systemd.Version; {
	case s.Plan.Goal.Periods.Need() == 0:
		return shutdownOff()
	case version < systemctlWaits:
		return is(Warn, "on systemd %d, \"systemctl poweroff\", \"reboot\" and \"shutdown now\" all go round the kubelet's lock", version).
			fix("stop the node from the cloud or by its power button, or drain it first")
	case version < rebootWaits:
		return is(Warn, "on systemd %d, \"reboot\", \"poweroff\" and \"shutdown now\" go round the kubelet's lock", version).
			fix("use \"systemctl reboot\" and \"systemctl poweroff\"")
	default:
		return is(Pass, "on systemd %d, \"reboot\" and \"shutdown now\" wait for the lock", version)
	}
}

type cloudWindow struct {
	waits    time.Duration
	who, fix string
}

func window(s Subject) Check {
	need := s.Plan.Goal.Periods.Need()
	w, known := map[string]cloudWindow{
		"ec2":       {3 * time.Minute, "EC2 promises no time at a stop, but is planned on to wait", "shorten the periods, or drain the node before it stops"},
		"openstack": {time.Minute, "by default OpenStack waits", "shorten the periods, or raise the image property os_shutdown_timeout"},
		"gce":       {30 * time.Second, "for a spot VM, GCE waits", "on spot VMs, shorten the periods"},
	}[s.Cloud]
	switch {
	case need == 0:
		return shutdownOff()
	case !known:
		return is(Skip, "this is no cloud whose wait nodeboot knows")
	case need > w.waits:
		return is(Warn, "%s %s, and the periods take up to %s", w.who, diag.Seconds(w.waits), diag.Seconds(need)).fix("%s", w.fix)
	}
	return is(Pass, "%s %s, and the periods take up to %s", w.who, diag.Seconds(w.waits), diag.Seconds(need))
}
