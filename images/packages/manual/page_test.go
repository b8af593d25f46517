package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/internal/cli"
)

func TestPageDescribesTheVisibleCommands(t *testing.T) {
	page := manPage(cli.Tree(), "v1.2.3", "2026-01-02")
	for _, want := range []string{
		`.TH NODEBOOT 8 2026-01-02 "nodeboot v1.2.3"`,
		`.SS "nodeboot apply [flags]"`,
		`.SS "nodeboot completion"`,
		`.B "\-f, \-\-file FILE"`,
		".B \"\\-\\-no\\-restart\"\nleave restarts to the next apply\n",
		"output format (default text)",
	} {
		assert.Contains(t, page, want)
	}
	assert.NotContains(t, page, "nodeboot prestart")
}

func TestHelpTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		".so /etc/passwd": `\&.so /etc/passwd`,
		"'quoted'":        `\(aqquoted\(aq`,
		`a\fB "b"`:        `a\efB \(dqb\(dq`,
		"one\n\ntwo":      "one\n.PP\ntwo",
	} {
		assert.Contains(t, manPage(&cobra.Command{Use: "x", Long: text}, "v1", "2026-01-02"), "\n"+want+"\n")
	}
}
