package verify

import "strings"

func boot(s Subject) Check {
	thisBoot := s.Instance != nil && s.Instance.LastBoot.BootID == s.Platform.BootID
	switch {
	case s.Platform.BootRunning:
		return is(Pending, "nodeboot.service is still running")
	case thisBoot && len(s.Instance.LastBoot.Errors) > 0:
		return is(Fail, "%s", strings.Join(s.Instance.LastBoot.Errors, "\n")).fix("mend that, then: systemctl restart nodeboot")
	case thisBoot:
		return is(Pass, "boot got its input (source: %s) and applied it", s.Instance.LastBoot.Source)
	case s.Platform.BootFailed:
		return is(Fail, "nodeboot.service failed before it could record why").fix("journalctl -b -u nodeboot")
	case s.Platform.BootEnabled && s.Instance != nil:
		return is(Warn, "nodeboot.service is enabled, but has not run on this boot").fix("systemctl status nodeboot")
	case s.Platform.BootEnabled:
		return is(Skip, "nodeboot.service has not run yet")
	default:
		return is(Skip, "nodeboot.service is not enabled")
	}
}
