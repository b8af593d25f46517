package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/internal/verify"
)

func TestVerdictLine(t *testing.T) {
	var (
		pass    = verify.Check{ID: "files", Status: verify.Pass}
		warn    = verify.Check{ID: "shutdown.bypass", Status: verify.Warn, Message: "reboot goes round"}
		pending = verify.Check{ID: "kubelet.config", Status: verify.Pending, Message: "not running"}
		fail    = verify.Check{ID: "sysctls", Status: verify.Fail, Message: "one\ntwo"}
	)
	saying := func(message string) []verify.Check {
		return []verify.Check{{ID: "files", Status: verify.Fail, Message: message}}
	}
	for _, tt := range []struct {
		name                 string
		checks               []verify.Check
		allowPending, strict bool
		want                 string
	}{
		{name: "a warning is no fault", checks: []verify.Check{pass, warn}, want: "ok: 1 pass, 1 warn, 0 pending"},
		{name: "strict", checks: []verify.Check{pass, warn}, strict: true, want: "warn shutdown.bypass: reboot goes round"},
		{name: "pending", checks: []verify.Check{pending}, want: "pending kubelet.config: not running"},
		{name: "pending allowed", checks: []verify.Check{pending}, allowPending: true, want: "ok: 0 pass, 0 warn, 1 pending"},
		{name: "gravest first", checks: []verify.Check{warn, pending, fail}, strict: true, want: "fail sysctls (+2 more): one two"},
		{name: "just fits", checks: saying(strings.Repeat("x", 68)), want: "fail files: " + strings.Repeat("x", 68)},
		{name: "one over", checks: saying(strings.Repeat("x", 69)), want: "fail files: " + strings.Repeat("x", 65) + "..."},
		{name: "cut between characters", checks: saying(strings.Repeat("é", 40)), want: "fail files: " + strings.Repeat("é", 32) + "..."},
	} {
		t.Run(tt.name, func(t *testing.T) {
			assert.Equal(t, tt.want, judge(tt.checks, tt.allowPending, tt.strict).line())
		})
	}
}
