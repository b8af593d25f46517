//go:build e2e

// Package flags_test holds the tables of package kubelet against real kubelets.
// Each one runs on this machine, but only with --help or --version, and so exits once it has parsed its flags.
package flags_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/internal/kubelet"
)

func TestTables(t *testing.T) { compare(t, "1.25", "1.29", "1.30", "1.34") }

func compare(t *testing.T, versions ...string) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			k := binary{path: guest.Kubelet(t, version)}
			printed, _ := k.run(t, "--version")
			var err error
			k.version, err = kubelet.ParseVersion(printed)
			require.NoError(t, err)
			require.Equal(t, version, k.version.String())
			k.help, _ = k.run(t, "--help")

			t.Run("every flag in help is in the table", k.helpIsInTable)
			t.Run("takes what the table accepts", k.takesAccepted)
			t.Run("refuses the values that the table refuses", k.refusesValues)
			t.Run("refuses removed and later flags", k.refusesAbsent)
			t.Run("has the fields", k.hasFields)
			t.Run("gates are on as the table says", k.gateDefaults)
		})
	}
}

type binary struct {
	path, help string
	version    kubelet.Version
}

// run puts exit, which is --help or --version, first, where it cannot be taken for another flag's value.
func (k binary) run(t *testing.T, exit string, args ...string) (output string, ok bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, k.path, append([]string{exit}, args...)...).CombinedOutput()
	require.NoError(t, ctx.Err())
	return string(out), err == nil
}

func (k binary) flags(present bool) []kubelet.Flag {
	return slices.DeleteFunc(kubelet.Flags(), func(f kubelet.Flag) bool { return f.In(k.version) != present })
}

func (k binary) helpIsInTable(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--([\w-]+)`).FindAllStringSubmatch(k.help, -1)
	require.Greater(t, len(listed), 100)
	known := []string{"help", "version"}
	for _, f := range k.flags(true) {
		known = append(known, f.Name)
	}
	for _, match := range listed {
		assert.Contains(t, known, match[1])
	}
}

// probes tell the types apart: each type takes a different set of them.
var probes = []string{
	"banana", "true", "7", "4294967296", "0.5", "90s", "64Ki", "10.0.0.1", `a"b`, "a=b", "a=true", "a=4",
	"a<b", "a:b", "a=b:NoSchedule", "0:memory=1Gi",
}

// klogText has the flags that the table takes as any text, though klog reads more into them.
var klogText = map[string]string{"log-backtrace-at": "a.go:1", "stderrthreshold": "INFO"}

func (k binary) takesAccepted(t *testing.T) {
	var args []string
	for _, f := range k.flags(true) {
		values := slices.DeleteFunc(slices.Clone(probes), func(value string) bool { return !f.Accepts(value) })
		if value, ok := klogText[f.Name]; ok {
			values = []string{value}
		}
		require.NotEmpty(t, values, f.Name)
		for _, value := range values {
			args = append(args, "--"+f.Name+"="+value)
		}
	}
	output, ok := k.run(t, "--version", args...)
	assert.True(t, ok, firstLine(output))
}

// A run shows only its first error, so each flag gets one refused value: the next after one that it takes.
func (k binary) refusesValues(t *testing.T) {
	for _, f := range k.flags(true) {
		first := slices.IndexFunc(probes, f.Accepts)
		if refused := slices.DeleteFunc(slices.Concat(probes[first:], probes), f.Accepts); len(refused) > 0 {
			output, ok := k.run(t, "--version", "--"+f.Name+"="+refused[0])
			assert.False(t, ok, "--%s=%s", f.Name, refused[0])
			assert.Contains(t, firstLine(output), "invalid argument", f.Name)
		}
	}
}

func (k binary) refusesAbsent(t *testing.T) {
	absent := k.flags(false)
	require.NotEmpty(t, absent)
	for _, f := range absent {
		output, ok := k.run(t, "--version", "--"+f.Name+"=1")
		assert.False(t, ok, f.Name)
		assert.Contains(t, firstLine(output), "unknown flag: --"+f.Name)
	}
}

func firstLine(output string) string {
	line, _, _ := strings.Cut(output, "\n")
	return line
}

// A kubelet reads its file only once it starts, but its struct tags are in the binary.
func (k binary) hasFields(t *testing.T) {
	program, err := os.ReadFile(k.path)
	require.NoError(t, err)
	tags := map[string]bool{}
	for rest := range bytes.SplitSeq(program, []byte(`json:"`)) {
		if end := bytes.IndexAny(rest[:min(len(rest), 64)], `,"`); end > 0 {
			tags[string(rest[:end])] = true
		}
	}
	alsoInOtherTypes := []string{"tracing", "userNamespaces"}
	for _, key := range kubelet.FieldKeys() {
		field, _, _ := strings.Cut(key, ".")
		if has := kubelet.FieldSince(field) <= k.version; has || !slices.Contains(alsoInOtherTypes, field) {
			assert.Equal(t, has, tags[field], field)
		}
	}
}

func (k binary) gateDefaults(t *testing.T) {
	listed := kubelet.ListedGates(k.help)
	assert.Len(t, listed, strings.Count(k.help, " - default="))
	for gate, e := range map[string]kubelet.Entry{
		"GracefulNodeShutdown":                   {Key: kubelet.KeyGracePeriod, Value: `"45s"`},
		"GracefulNodeShutdownBasedOnPodPriority": {Key: kubelet.KeyPeriodsByPriority, Value: `[{}]`},
		"CustomCPUCFSQuotaPeriod":                {Key: "cpuCFSQuotaPeriod", Value: `"5ms"`},
		"ImageMaximumGCAge":                      {Key: "imageMaximumGCAge", Value: `"1h0m0s"`},
		"KubeletCrashLoopBackOffMax":             {Key: "crashLoopBackOff.maxContainerRestartPeriod", Value: `"9s"`},
		"KubeletEnsureSecretPulledImages":        {Key: "imagePullCredentialsVerificationPolicy", Value: `"AlwaysVerify"`},
		"KubeletTracing":                         {Key: "tracing.samplingRatePerMillion", Value: "1"},
		"NodeLogQuery":                           {Key: "enableSystemLogQuery", Value: "true"},
		"NodeSwap":                               {Key: "memorySwap.swapBehavior", Value: `"LimitedSwap"`},
		"SeccompDefault":                         {Key: "seccompDefault", Value: "true"},
		"TopologyManagerPolicyOptions":           {Key: "topologyManagerPolicyOptions.a", Value: `"b"`},
	} {
		if slices.Contains(listed, gate) {
			off := regexp.MustCompile(`\b` + gate + `=true\|false \(\w+ - default=false`).MatchString(k.help)
			_, report := kubelet.Target{Version: k.version}.Check([]kubelet.Entry{e})
			assert.Equal(t, off, report.Failed(), gate)
		}
	}
}
