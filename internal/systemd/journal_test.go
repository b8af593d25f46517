package systemd

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestAJournalThatWasSkippedIsReadAgain(t *testing.T) {
	for skips, want := range map[int]string{0: "whole 1\n", 2: "whole 3\n", 9: "part 3\n"} {
		dir := t.TempDir()
		script := fmt.Sprintf(`#!/bin/sh
			read -r runs <"$0.runs"; runs=$((runs + 1)); echo $runs >"$0.runs"
			[ $runs -le %d ] || { echo whole $runs; exit; }
			echo "Journal file system.journal is truncated, ignoring file." >&2; echo part $runs`, skips)
		require.NoError(t, os.WriteFile(dir+"/journalctl", []byte(script), 0o755))
		t.Setenv("PATH", dir)
		log, err := Journal(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, log)
	}
}
