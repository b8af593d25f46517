package kubelet

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Choices returns the values that a field, or each item of a list, is limited to. It is nil for most keys.
func Choices(key string) []string {
	switch key {
	case "authorization.mode":
		return []string{"AlwaysAllow", "Webhook"}
	case "cgroupDriver":
		return []string{"cgroupfs", "systemd"}
	case "configMapAndSecretChangeDetectionStrategy":
		return []string{"Get", "Cache", "Watch"}
	case "cpuManagerPolicy":
		return []string{"none", "static"}
	case keyEnforce:
		return []string{"none", "pods", "kube-reserved", "system-reserved", "kube-reserved-compressible", "system-reserved-compressible"}
	case "hairpinMode":
		return []string{"promiscuous-bridge", "hairpin-veth", "none"}
	case "imagePullCredentialsVerificationPolicy":
		return []string{"NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify"}
	case "logging.format":
		return []string{"text", "json"}
	case "memoryManagerPolicy":
		return []string{"None", "Static"}
	case "memoryReservationPolicy":
		return []string{"None", "TieredReservation"}
	case "memorySwap.swapBehavior":
		return []string{"NoSwap", "LimitedSwap", "UnlimitedSwap"}
	case "tlsMinVersion":
		return []string{"VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"}
	case "topologyManagerPolicy":
		return []string{"none", "best-effort", "restricted", "single-numa-node"}
	case "topologyManagerScope":
		return []string{"container", "pod"}
	}
	return nil
}

// MapKeys returns the keys that a map is limited to, or nil.
func MapKeys(field string) []string {
	switch field {
	case "kubeReserved", "systemReserved":
		return []string{"cpu", "memory", "ephemeral-storage", "pid"}
	case keyEvictionHard, "evictionSoft", "evictionSoftGracePeriod", "evictionMinimumReclaim":
		return []string{
			"memory.available", "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
			"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
		}
	}
	return nil
}

// checkValue finds what is wrong with a value of the right type in any version. The cause is empty if nothing is.
func checkValue(e Entry) (cause, fix string) {
	if e.Value == Null || e.Value == emptyMap {
		return "", ""
	}
	if choices := Choices(e.Key); choices != nil {
		return checkChoice(e.Value, choices)
	}
	text := e.Value.String()
	want := ""
	switch field, _, _ := strings.Cut(e.Key, "."); field {
	case "address", "healthzBindAddress":
		if text != "" && net.ParseIP(text) == nil {
			want = asIP.String()
		}
	case "kubeReserved", "systemReserved", "containerLogMaxSize":
		if q, ok := parseQuantity(text); (!ok || q.Sign() < 0) && !Newest.defaults(e) {
			want = asQuantity.String()
		}
	case keyEvictionHard, "evictionSoft":
		if q, ok := parseQuantity(text); (!ok || q.Sign() <= 0) && !isPercentage(text) {
			want = "a quantity above zero or a percentage, such as 250Mi or 10%"
		}
	case "evictionMinimumReclaim":
		if q, ok := parseQuantity(text); (!ok || q.Sign() < 0) && !isPercentage(text) {
			want = "a quantity or a percentage, such as 250Mi or 10%"
		}
	case "evictionSoftGracePeriod":
		if d, err := time.ParseDuration(text); err != nil || d < 0 {
			want = asDuration.String()
		}
	case "registerWithTaints":
		return checkTaints(e.Value)
	}
	if want == "" {
		return "", ""
	}
	return fmt.Sprintf("the kubelet cannot take %.60q", text), "Give it " + want + "."
}

func checkChoice(value Value, choices []string) (cause, fix string) {
	given, isList := value.tree().([]any)
	if !isList && !value.isZero() {
		given = []any{value.String()}
	}
	for _, item := range given {
		if text := fmt.Sprint(item); !slices.Contains(choices, text) {
			return fmt.Sprintf("the kubelet cannot take %.60q", text), suggest(text, choices)
		}
	}
	return "", ""
}

func checkTaints(value Value) (cause, fix string) {
	for _, taint := range value.list() {
		if text := asTaints.formatItem(taint); !completeTaint(taint, text) {
			return fmt.Sprintf("%.80s is not a valid taint", ValueOf(taint)),
				"Give it a key, a value if it has one, and one of the effects " + strings.Join(taintEffects, ", ") + "."
		}
	}
	return "", ""
}

// completeTaint reports whether text says all that the taint does, in a form that the kubelet takes.
func completeTaint(taint any, text string) bool {
	parsed, ok := parseTaints(text)
	return ok && ValueOf(parsed[0]) == ValueOf(taint)
}

func isPercentage(text string) bool {
	number, ok := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	return ok && err == nil && percent >= 0 && percent <= 100
}

func validLabel(key, value string) bool {
	return len(content.IsLabelKey(key)) == 0 && len(content.IsLabelValue(value)) == 0
}

// reservedLabel reports whether the key is one of Kubernetes's own that a node may not give itself.
func reservedLabel(key string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	in := func(domain string) bool { return hasPrefix && strings.HasSuffix("."+prefix, "."+domain) }
	if !in("kubernetes.io") && !in("k8s.io") || in("node.kubernetes.io") || in("kubelet.kubernetes.io") {
		return false
	}
	return !slices.Contains([]string{
		"kubernetes.io/arch", "kubernetes.io/hostname", "kubernetes.io/os",
		"topology.kubernetes.io/region", "topology.kubernetes.io/zone",
		"beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type", "beta.kubernetes.io/os",
		"failure-domain.beta.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone",
	}, key)
}

// Range returns the least and the most that a file may give an integer field of this shape.
func (s *Shape) Range(key string) (low, high int64) {
	low, high, bounded := bounds(key)
	switch {
	case !bounded:
		return s.Min, s.Max
	case slices.Contains(zeroMeansDefault, key):
		low = min(low, 0)
	}
	return low, min(high, s.Max)
}

// bounds returns the range outside which a number makes the kubelet exit.
func bounds(key string) (low, high int64, bounded bool) {
	const unbounded = 1<<63 - 1
	switch key {
	case "port":
		return 1, 65535, true
	case "readOnlyPort", "healthzPort":
		return 0, 65535, true
	case "imageGCHighThresholdPercent", "imageGCLowThresholdPercent":
		return 0, 100, true
	case "oomScoreAdj":
		return -1000, 1000, true
	case "iptablesDropBit", "iptablesMasqueradeBit":
		return 0, 31, true
	case "nodeStatusMaxImages":
		return -1, unbounded, true
	case "eventBurst", "eventRecordQPS", "kubeAPIBurst", "kubeAPIQPS", "maxOpenFiles", "maxPods", "podsPerCore",
		"registryBurst", "registryPullQPS":
		return 0, unbounded, true
	case keyParallelPulls, "containerLogMaxWorkers", "nodeLeaseDurationSeconds":
		return 1, unbounded, true
	case "containerLogMaxFiles":
		return 2, unbounded, true
	}
	return 0, 0, false
}
