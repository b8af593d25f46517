package schema

import (
	"math"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

// Document returns the schema of one document.
func Document() Schema {
	s := section(Properties{
		"containerd": section(Properties{"limits": limits()}).about("The container runtime."),
		"shutdown":   shutdown(),
		"kubelet":    section(Properties{"args": args(), "config": kubeletConfig()}).about("The kubelet's settings."),
		"sysctls":    sysctls(),
		"include":    includes(),
		"host":       host(),
	}).
		require("apiVersion", oneOf(config.APIVersion).about("The version of this format.")).
		require("kind", oneOf(config.Kind).about("What this document is."))
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", config.Kind
	return s.about("A Kubernetes node's limits, shutdown and kubelet settings. A null removes a lower layer's value.")
}

func limits() Schema {
	meanings := map[rlimit.Resource]string{
		rlimit.NoFile:  "Open files in each process. high is 1048576:1048576, and systemd is 1024:524288.",
		rlimit.MemLock: "Memory that a process can lock.",
		rlimit.NProc:   "Processes of each user.",
		rlimit.Core:    "The size of a core dump.",
		rlimit.Stack:   "The size of a process's stack.",
	}
	keys := Properties{}
	for _, r := range rlimit.Resources() {
		keys[string(r)] = limit(r, meanings[r])
	}
	return section(keys).about("The resource limits that new containers inherit.")
}

func limit(r rlimit.Resource, meaning string) Schema {
	number, words := `[0-9]+`, []string{"infinity", "unmanaged"}
	switch {
	case r.IsSize():
		number += `( ?[KMGT]iB?)?`
	case r == rlimit.NoFile:
		words = append([]string{"high", "systemd"}, words...)
	}
	amount := "(" + number + "|infinity|unlimited)"
	side := matching("^" + amount + "$").or("integer")
	side.Minimum = new(int64(0))

	s := section(nil).
		require("soft", side.about("What a process starts with.")).
		require("hard", side.about("How far a process may raise its own limit.")).
		or("string").or("integer")
	s.Pattern = "^(" + amount + "( *: *" + amount + ")?|" + strings.Join(words, "|") + ")$"
	s.Minimum = side.Minimum
	return s.about(meaning+" "+config.LimitForms(r)+" unmanaged leaves the host's own limit.", words...)
}

func shutdown() Schema {
	group := section(nil).
		require("priority", integer(math.MinInt32, math.MaxInt32).about("The lowest pod priority in this group. System-critical pods have 2000000000.")).
		require("gracePeriod", duration().about("The time for this group, in whole seconds.", "60s"))
	s := section(Properties{
		"enabled":                 of("boolean").about("false turns graceful shutdown off, whatever the host set. A period implies true."),
		"gracePeriod":             duration().about("How long the node waits for all its pods to stop.", "45s"),
		"criticalPodsGracePeriod": duration().about("The last part of gracePeriod, kept for critical pods. A third of it if left out.", "15s"),
		"byPodPriority":           listOf(group).about("A period for each group of priorities, instead of the two periods. Needs kubelet 1.24."),
		"inhibitDelayMax":         duration().about("The longest that logind lets a shutdown be delayed. It follows the periods if left out.", "90s"),
	}).or("string")
	s.Pattern = "^unmanaged$"
	return s.about("Graceful node shutdown. The word unmanaged leaves the kubelet's periods and logind alone.", "unmanaged")
}

func args() Schema {
	word := text().or("boolean").or("null") // a flag's value can be an item of its own
	return listOf(word).or("string").about("Flags as typed for a command line, in a list or in one string. A field can be spelt as a flag too.")
}

func sysctls() Schema {
	s := mapOf(text())
	s.PropertyNames = new(matching(`^\w[\w-]*([./][\w-]+)+$`))
	return s.about("Kernel parameters by their whole names, such as fs.inotify.max_user_instances.")
}

func includes() Schema {
	include := section(nil).
		require("url", matching(`^(https://[^/]|file:/|/)`).about("An HTTPS URL, or the absolute path of a file on the node.")).
		require("sha256", matching(`^(sha256:)?[0-9a-fA-F]{64}$`).about("The file's hash, as sha256sum prints it."))
	return listOf(include).about("Documents that live elsewhere. They sit just below this one, and cannot include others.")
}

func host() Schema {
	version := text()
	version.Pattern = `1\.[1-9]`
	return section(Properties{
		"layout":            oneOf(layout.Names()...).about("How the kubelet will be installed."),
		"kubernetesVersion": version.about(`The kubelet's version, such as "1.30".`),
	}).about("What to assume where no kubelet can be detected, as in an image build.")
}
