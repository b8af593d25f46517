//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// hostKeys leaves nodeboot's defaults off, so that each restart in the test is one that these keys ask for.
const hostKeys = `shutdown: unmanaged
containerd: {limits: {nofile: unmanaged}}
kernel:
  cpuGovernor: performance
  sysfs: {"/sys/block/vd*/queue/read_ahead_kb": 512}
  blacklist: [dummy]
files:
  /etc/greeting: {content: "hello\n", restart: [greeter.service, once.service]}
  /etc/issue: {mode: "0600", owner: daemon:adm}
  /var/cache/models: {directory: true, mode: "0750"}
  /etc/systemd/system/containerd.service.d/greeting.conf: {content: "[Service]\nEnvironment=GREETING=hello\n", restart: [containerd.service]}
  /etc/systemd/system/greeter.service:
    content: |
      [Service]
      ExecStart=/bin/sh -c 'cp /etc/greeting /run/greeted; exec sleep infinity'
      ExecStop=/bin/touch /run/farewell
      [Install]
      WantedBy=multi-user.target
      Alias=host.service
units:
  greeter.service: enabled
  once.service: enabled
  unfit.service: enabled
  chatter.service: disabled
  tick.timer: masked
  absent.service: masked
`

// childrenOfNodeboot prints each program that a nodeboot has started in this boot, from the kernel's trace.
const childrenOfNodeboot = `mkdir /run/tracing; mount -t tracefs none /run/tracing; awk '
	/sched_process_fork: comm=nodeboot / { forks++; child["pid=" substr($NF, 11)] = 1 }
	/sched_process_exec:/ && child[$(NF-1)] { print $(NF-2) }
	END { if (!forks) print "the trace has no nodeboot" }' /run/tracing/trace`

func TestFilesUnitsAndSysfs(t *testing.T) {
	t.Parallel()
	const (
		install   = "\n[Install]\nWantedBy=multi-user.target\n"
		vendor    = "/usr/lib/systemd/system/"
		readAhead = "cat /sys/block/vda/queue/read_ahead_kb"
		environ   = "xargs -0 </proc/$(systemctl show -P MainPID containerd)/environ"
		activity  = "echo $(systemctl is-active greeter.service chatter.service tick.timer)"
	)
	g := guest.Boot(t, guest.Options{
		Suite:      guest.Trixie,
		KernelArgs: []string{"trace_event=sched:sched_process_fork,sched:sched_process_exec"},
		Files: guest.Installed(t).With(guest.Files{
			guest.KubeletWantsPath:     guest.Absent(),
			"/etc/default/nodeboot":    guest.Text("NODEBOOT_SOURCE=none\n"),
			"/etc/greeting":            guest.Text("the host's own\n"),
			vendor + "once.service":    guest.Text("[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo ran >>/run/once'" + install),
			vendor + "unfit.service":   guest.Text("[Unit]\nConditionPathExists=/nowhere\n[Service]\nExecStart=/bin/false" + install),
			vendor + "chatter.service": guest.Text("[Service]\nExecStart=/bin/sleep infinity" + install),
			vendor + "tick.timer":      guest.Text("[Timer]\nOnActiveSec=1d\nUnit=broken.service\n"),
			vendor + "broken.service":  guest.Text("[Service]\nExecStart=/bin/sh -c 'echo no such volume group; exit 3'" + install),

			"/etc/systemd/system/multi-user.target.wants/chatter.service": guest.Symlink(vendor + "chatter.service"),
		}),
	})
	g.Sh(`systemctl start tick.timer; chown :adm /etc/greeting; chmod 600 /etc/greeting
		echo 'a /etc/greeting - - - - user:daemon:r' | systemd-tmpfiles --create -`)
	assertACL := func(t *testing.T) {
		t.Helper()
		assert.Zero(t, g.Run("runuser -u daemon cat /etc/greeting").Code)
		assert.Contains(t, g.Run("runuser -u nobody -g adm cat /etc/greeting").Stderr, "Permission denied")
	}
	const listHost = "cd /etc; find systemd modprobe.d tmpfiles.d udev greeting issue -printf '%p %m %u:%g %l\\n' | sort; cat greeting; " + readAhead
	before := g.Sh(listHost)

	assertInEffect := func(t *testing.T) {
		t.Helper()
		assert.Equal(t, "active inactive inactive\nhello\nran\n600 daemon:adm\n750 root:root\n512",
			g.Sh(activity+"; cat /run/greeted /run/once; stat -c '%a %U:%G' /etc/issue /var/cache/models; "+readAhead))
		assert.Contains(t, g.Sh(environ), "GREETING=hello")
		assertACL(t)
		verdict := g.Verify()
		for _, id := range []string{"files", "files.content", "units", "kernel.blacklist"} {
			assert.Equal(t, "pass", verdict.Check(id).Status, "%v", verdict.Check(id))
		}
		assert.NotEqual(t, "fail", verdict.Check("kernel.sysfs").Status)
	}

	g.Step("apply puts each key into effect, with the links that systemctl would make", func(t *testing.T) {
		outcome := g.Apply(guest.Document(hostKeys))
		assert.Contains(t, fmt.Sprint(outcome.Problems), "no-governor")
		assertInEffect(t)
		assert.Empty(t, g.Sh(`exec 2>&1; systemctl --no-reload enable greeter once unfit
			systemctl --no-reload disable chatter; systemctl --no-reload mask tick.timer`))
		assert.Contains(t, g.Sh("modprobe --showconfig"), "blacklist dummy")
	})

	g.Step("verify names drift, and apply mends it", func(t *testing.T) {
		g.Sh(`echo edited >/etc/greeting; chmod 644 /etc/issue; echo 64 >/sys/block/vda/queue/read_ahead_kb
			rm /run/greeted /run/once /etc/systemd/system/tick.timer; systemctl start chatter`)
		verdict := g.Verify()
		assert.Contains(t, verdict.Check("files.content").Message, "/etc/greeting is out of date\n/etc/issue has mode 0644, not 0600")
		assert.Contains(t, verdict.Check("units").Message, "tick.timer is missing\nchatter.service is active")
		assert.Equal(t, "fail", verdict.Check("kernel.sysfs").Status)
		assert.Equal(t, []string{"greeter.service"}, g.Apply("").Restarts)
		assertInEffect(t)
	})

	g.Step("a unit that fails is undone, with its own reason", func(t *testing.T) {
		outcome := g.TryApply(guest.Document(hostKeys + "  broken.service: enabled\n"))
		assert.True(t, outcome.RolledBack, "%s", outcome)
		assert.Contains(t, fmt.Sprint(outcome.Problems), "no such volume group")
		assert.Equal(t, "inactive", g.Property("broken.service", "ActiveState"))
		assert.Equal(t, "disabled", g.Property("broken.service", "UnitFileState"))
	})

	g.Step("an unchanged boot reloads nothing and starts no program", func(t *testing.T) {
		// The unit that verifies is left out, since it would wait for a kubelet.
		g.Sh("ln -s " + vendor + "nodeboot.service /etc/systemd/system/multi-user.target.wants/")
		g.Reboot()
		assert.Empty(t, g.Sh(childrenOfNodeboot))
		assert.Zero(t, g.DaemonReloads())
		assert.NotRegexp(t, `(starting|stopping|reloading) `, g.Journal("nodeboot.service"))
		assertInEffect(t)
	})

	g.Step("revert leaves the host as it was", func(t *testing.T) {
		g.Sh("systemctl stop greeter")
		assert.Equal(t, "greeter.service is not active", g.Verify().Check("units").Message)
		g.Sh("systemctl start greeter; rm /run/farewell")

		outcome := g.Nodeboot("revert")
		require.True(t, outcome.OK, "%s", outcome)
		assert.Equal(t, "inactive active active", g.Sh(activity))
		assert.True(t, g.Exists("/run/farewell"), "the unit was stopped while systemd still knew how")
		assert.False(t, g.Exists("/var/cache/models"))
		assert.NotContains(t, g.Sh(environ), "GREETING")
		assert.Equal(t, before, g.Sh(listHost))
		assertACL(t)
		assert.Empty(t, g.Sh("systemctl --failed --no-legend"))
	})
}
