//go:build linux

package guest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

const logind = "org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager "

// Property returns what systemctl shows for one property of a unit.
func (g *Guest) Property(unit, name string) string {
	g.t.Helper()
	return g.Sh(fmt.Sprintf("systemctl show --value -p %s %s", name, unit))
}

// MainPID returns a service's process, or 0 if it has none.
func (g *Guest) MainPID(unit string) int {
	g.t.Helper()
	return g.number(g.Property(unit, "MainPID"))
}

// Starts counts the times that a unit, such as "kubelet.service", has started in this boot.
func (g *Guest) Starts(unit string) int {
	g.t.Helper()
	const unitStarted = "MESSAGE_ID=39f53479d3a045ac8e11786248231fbf"
	return g.countEntries(unitStarted + " UNIT=" + unit)
}

// DaemonReloads counts the times that systemd has reloaded in this boot.
func (g *Guest) DaemonReloads() int {
	g.t.Helper()
	return g.countEntries(`_PID=1 --grep '^Reloading\.+$'`)
}

func (g *Guest) countEntries(matches string) int {
	g.t.Helper()
	return g.number(g.Sh("journalctl --sync; journalctl -b -q -o cat " + matches + " | wc -l"))
}

// A Footprint is equal before and after a command that wrote, reloaded and restarted nothing.
type Footprint struct {
	Files   []string // each with its inode and time of change
	PIDs    []string // of containerd, the kubelet and logind
	Reloads int
}

// Footprint looks at /etc, nodeboot's state, the kubelet's config.yaml and the services.
func (g *Guest) Footprint() Footprint {
	g.t.Helper()
	files := g.Run(`find /etc /var/lib/nodeboot ` + KubeletConfigPath + ` ! -type d -printf '%p %i %C@\n'`)
	require.NotEmpty(g.t, files.Stdout, "find: %s", files) // It exits 1 where there is no state yet.
	return Footprint{
		Files:   slices.Sorted(strings.Lines(files.Stdout)),
		PIDs:    strings.Fields(g.Property("containerd kubelet systemd-logind", "MainPID")),
		Reloads: g.DaemonReloads(),
	}
}

// Journal returns a unit's messages from this boot.
func (g *Guest) Journal(unit string) string {
	g.t.Helper()
	return g.Sh("journalctl --sync; journalctl -b -q -o cat -u " + unit)
}

// LogindDelay returns how long the running logind lets a lock delay a shutdown.
func (g *Guest) LogindDelay() time.Duration {
	g.t.Helper()
	reply := g.Sh("busctl get-property " + logind + "InhibitDelayMaxUSec")
	return time.Duration(g.number(strings.TrimPrefix(reply, "t "))) * time.Microsecond
}

// A Lock is one of logind's inhibitor locks.
type Lock struct {
	What, Who, Why, Mode string
	UID, PID             int
}

// UnmarshalJSON reads the array in which busctl prints a D-Bus struct.
func (l *Lock) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&l.What, &l.Who, &l.Why, &l.Mode, &l.UID, &l.PID})
}

// Locks returns the locks that logind holds now.
func (g *Guest) Locks() []Lock {
	g.t.Helper()
	var reply struct{ Data [1][]Lock }
	require.NoError(g.t, json.Unmarshal([]byte(g.Sh("busctl --json=short call "+logind+"ListInhibitors")), &reply))
	return reply.Data[0]
}

// KubeletHoldsLock reports whether the running kubelet delays shutdown now.
// Before relying on a no, call WaitKubelet.
func (g *Guest) KubeletHoldsLock() bool {
	g.t.Helper()
	return slices.ContainsFunc(g.Locks(), func(l Lock) bool {
		return l.What == "shutdown" && l.Mode == "delay" && l.PID == g.MainPID("kubelet.service")
	})
}

func (g *Guest) number(text string) int {
	g.t.Helper()
	n, err := strconv.Atoi(text)
	require.NoError(g.t, err)
	return n
}
