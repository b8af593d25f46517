package kubelet

import (
	"fmt"
	"slices"
	"strings"
)

// conflict is a combination of settings on which the kubelet exits.
type conflict struct {
	id         string
	entries    []Entry // those that take part; never empty
	cause, fix string
	certain    bool // false if a setting that is not among the entries could resolve it
}

// conflicts returns the combinations among entries that are both common and cheap to foresee.
func (v Version) conflicts(entries []Entry) []conflict {
	set := latest(filter(entries, func(e Entry) bool { return e.Value != Null }))
	return slices.Concat(v.gateConflicts(set), imageConflicts(set), missingDependencies(set))
}

// gatedFields lists the settings that are fatal while their feature gate is off.
var gatedFields = []struct {
	key, gate string
	onSince   Version // the version that turned the gate on by default; zero if none has
	harmless  Value   // besides zero
}{
	{KeyGracePeriod, "GracefulNodeShutdown", 21, ""},
	{KeyCriticalPeriod, "GracefulNodeShutdown", 21, ""},
	{KeyPeriodsByPriority, "GracefulNodeShutdownBasedOnPodPriority", 24, ""},
	{"--seccomp-default", "SeccompDefault", 25, `"false"`},
	{"cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", 36, `"100ms"`},
	{"crashLoopBackOff", "KubeletCrashLoopBackOffMax", 35, ""},
	{"defaultPodSysctls", "DefaultPodSysctls", 0, ""},
	{"enableSystemLogQuery", "NodeLogQuery", 36, ""},
	{"imageMaximumGCAge", "ImageMaximumGCAge", 30, ""},
	{"imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages", 35, ""},
	{"memoryReservationPolicy", "MemoryQoS", 37, `"None"`},
	{"memorySwap", "NodeSwap", 30, ""},
	{"preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages", 35, ""},
	{"seccompDefault", "SeccompDefault", 25, ""},
	{"serverTLSBootstrap", "RotateKubeletServerCertificate", 21, ""},
	{"topologyManagerPolicyOptions", "TopologyManagerPolicyOptions", 28, ""},
	{"tracing", "KubeletTracing", 27, ""},
}

func (v Version) gateConflicts(entries sorted) []conflict {
	var found []conflict
	gate := func(name string) Value { return entries.value(keyGates + "." + name) }
	for _, row := range gatedFields {
		asking := filter(entries.within(row.key), func(e Entry) bool { return !e.Value.isZero() && e.Value != row.harmless })
		if len(asking) == 0 {
			continue
		}
		c := conflict{id: "feature-gate-off", entries: asking, fix: "Set " + configPrefix + keyGates + "." + row.gate + " to true."}
		needs := asking[0].name() + " needs the feature gate " + row.gate
		setting, isSet := entries.find(keyGates + "." + row.gate)
		switch {
		case setting.Value == "false":
			c.cause, c.certain = fmt.Sprintf("%s, which %v turns off", needs, setting.Place), true
			c.entries = append(c.entries, setting)
		case isSet, gate("AllAlpha") == "true", v > Newest:
			continue
		case v == 0 && row.onSince == 0:
			c.cause = needs + ", which is off by default"
		case v != 0 && (row.onSince == 0 || v < row.onSince):
			// A host's flags are checked without its files, where the gate may well be on.
			c.cause, c.certain = fmt.Sprintf("%s, which is off by default in kubelet %v", needs, v), !asking[0].fromFlag()
		case gate("AllBeta") == "false" && IsPeriodKey(row.key):
			c.cause = needs + ", which AllBeta=false turns off"
		default:
			continue
		}
		found = append(found, c)
	}
	return found
}

func imageConflicts(entries sorted) []conflict {
	var found []conflict
	add := func(cause, fix string, keys ...string) {
		given := filter(entries, func(e Entry) bool { return slices.Contains(keys, e.Key) })
		found = append(found, conflict{"conflict", given, cause, fix, len(given) >= len(keys)})
	}
	number := func(key string, fallback int64) int64 {
		if n, ok := entries.value(key).integer(); ok {
			return n
		}
		return fallback
	}
	const keyLow, keyHigh = "imageGCLowThresholdPercent", "imageGCHighThresholdPercent"
	if low, high := number(keyLow, 80), number(keyHigh, 85); low >= high {
		add(fmt.Sprintf("%s (%d) is not below %s (%d)", keyLow, low, keyHigh, high),
			"Set both, with the low threshold below the high one.", keyLow, keyHigh)
	}
	const keyMin, keyMax = "imageMinimumGCAge", "imageMaximumGCAge"
	if least, most := entries.value(keyMin).duration(), entries.value(keyMax).duration(); most > 0 && most <= least {
		add(fmt.Sprintf("%s (%v) is not above %s (%v)", keyMax, most, keyMin, least), "Raise the maximum age.", keyMin, keyMax)
	}
	if number(keyParallelPulls, 1) > 1 && entries.value(keySerializePulls) == "true" {
		add(keyParallelPulls+" is above 1 while "+keySerializePulls+" is true",
			"Set "+keySerializePulls+" to false.", keyParallelPulls, keySerializePulls)
	}
	return found
}

// missingDependencies finds the settings that work only together with another.
func missingDependencies(entries sorted) []conflict {
	var found []conflict
	need := func(e Entry, what, dependency string) {
		if entries.value(dependency).isZero() {
			found = append(found, conflict{
				id: "conflict", entries: []Entry{e},
				cause: fmt.Sprintf("%s: %s needs %s", e.name(), what, dependency), fix: "Set " + dependency + " too.",
			})
		}
	}
	for _, e := range entries {
		signal, isSoft := strings.CutPrefix(e.Key, "evictionSoft.")
		_, hasGrace := entries.find("evictionSoftGracePeriod." + signal)
		switch {
		case isSoft && !hasGrace && e.Value != `"0%"` && e.Value != `"100%"`: // those two turn a threshold off
			need(e, "a soft threshold", "evictionSoftGracePeriod."+signal)
		case e.Key == "systemCgroups" && !e.Value.isZero():
			need(e, "a cgroup for the system", "cgroupRoot")
		case e.Key == keyEnforce:
			for _, owner := range []string{"kube", "system"} {
				if strings.Contains(string(e.Value), `"`+owner+"-reserved") {
					need(e, owner+"-reserved", owner+"ReservedCgroup")
				}
			}
		}
	}
	return found
}
