package systemd

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReasonIn(t *testing.T) {
	const noise = "E1225 10:00:01.000001      42 eviction_manager.go:285] \"no stats\"\n"
	for log, want := range map[string]string{
		"E1225 10:00:00.000001      42 run.go:74] \"command failed\" err=\"no CA\"\n" + noise: `"command failed" err="no CA"`,
		noise + "Error: unknown flag: --x\nUsage:\n  kubelet [flags]\n":                       "Error: unknown flag: --x",
		"panic: bad gate\n\ngoroutine 1 [running]:\n":                                         "panic: bad gate",
		noise + "I1225 10:00:02.000001      42 server.go:1] \"Started\"\n":                    `"no stats"`,
		"one\ntwo\n": "two",
		"":           "",
	} {
		assert.Equal(t, want, reasonIn(log))
	}
}
