package containerd_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

func nofile(soft, hard rlimit.Amount) rlimit.Limit { return rlimit.Limit{Soft: soft, Hard: hard} }

func TestUnder(t *testing.T) {
	given := nofile(65536, 1048576)
	plain := containerd.Process{PID: 1, NoFile: given, Open: 900}
	raised := containerd.Process{PID: 2, NoFile: nofile(1048575, 1048576), Open: 50000}
	lowered := containerd.Process{PID: 3, NoFile: nofile(4096, 4096), Open: 2000}
	for _, row := range []struct {
		name      string
		processes []containerd.Process
		annotated bool
		want      containerd.Fit
	}{
		{"the soft limit", []containerd.Process{plain}, false, containerd.Fit{Process: plain, Limit: 1024}},
		{"the hard limit if it raised its own", []containerd.Process{raised}, false, containerd.Fit{Process: raised, Limit: 524288}},
		{"lowering is no sign that it would raise", []containerd.Process{lowered}, false, containerd.Fit{Process: lowered, Limit: 1024}},
		{"fullest, not busiest", []containerd.Process{raised, plain}, false, containerd.Fit{Process: plain, Limit: 1024}},
		{"annotated keeps its own", []containerd.Process{raised, plain}, true, containerd.Fit{Process: raised, Limit: 1048576}},
		{"no process", nil, false, containerd.Fit{}},
	} {
		c := containerd.Container{Given: rlimit.Set{rlimit.NoFile: given}, Annotated: row.annotated, Processes: row.processes}
		assert.Equal(t, row.want, c.Under(rlimit.Systemd()), row.name)
	}
}

func TestFullestUsesEachProcessesOwnLimit(t *testing.T) {
	small := containerd.Process{PID: 2, NoFile: nofile(100, 100), Open: 90}
	c := containerd.Container{Processes: []containerd.Process{{PID: 1, NoFile: rlimit.High(), Open: 5000}, small}}
	assert.Equal(t, containerd.Fit{Process: small, Limit: 100}, c.Fullest())
}

func TestTightMeansOverEightyPercent(t *testing.T) {
	for _, row := range []struct {
		open  int
		limit rlimit.Amount
		want  bool
	}{{800, 1000, false}, {801, 1000, true}, {819, 1024, false}, {820, 1024, true}, {1 << 30, rlimit.Infinity, false}, {0, 0, false}, {3, 0, true}} {
		assert.Equal(t, row.want, containerd.Fit{Process: containerd.Process{Open: row.open}, Limit: row.limit}.Tight(), "%+v", row)
	}
}
