package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var (
		t                    target
		wait                 time.Duration
		allowPending, strict bool
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the live node, and name the cause of each fault",
		Long: `Holds the live node against the configuration. It changes nothing, and also works on a
node that nodeboot has never touched. It exits 1 if a check fails or is pending.`,
		Example: `  nodeboot verify
  nodeboot verify --wait 2m --strict -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wait < 0 {
				return errors.New("--wait cannot be negative")
			}
			return a.withAgent(cmd, t, wait+lookTimeout, func(ctx context.Context, ag agent.Agent) error {
				checks := ag.Verify(ctx, wait)
				ok := !verify.Any(checks, verify.Fail) &&
					(allowPending || !verify.Any(checks, verify.Pending)) &&
					(!strict || !verify.Any(checks, verify.Warn))
				a.printVerdict(ok, checks)
				if !ok {
					return exitFailure
				}
				return nil
			})
		},
	}
	t.addFlags(cmd)
	cmd.Flags().DurationVar(&wait, "wait", 0, "keep checking for this long while a check fails or is pending")
	cmd.Flags().BoolVar(&allowPending, "allow-pending", false, "succeed although a service is not up yet")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	a.outputFlag(cmd)
	return cmd
}

func (a *app) printVerdict(ok bool, checks []verify.Check) {
	if a.format == formatText {
		a.printChecks(checks)
		return
	}
	a.printJSON(struct {
		OK     bool           `json:"ok"`
		Checks []verify.Check `json:"checks"`
	}{ok, checks})
}

func (a *app) printChecks(checks []verify.Check) {
	var statusWidth, idWidth int
	for _, c := range checks {
		statusWidth, idWidth = max(statusWidth, len(c.Status)), max(idWidth, len(c.ID))
	}
	colours := map[verify.Status]colour{verify.Pass: green, verify.Warn: yellow, verify.Pending: yellow, verify.Fail: red, verify.Skip: faint}
	for _, c := range checks {
		text := c.Message
		if c.Fix != "" {
			text += "\nfix: " + c.Fix
		}
		status := a.paint(colours[c.Status], fmt.Sprintf("%-*s", statusWidth, c.Status))
		a.printf("%s  %-*s  %s\n", status, idWidth, c.ID, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", statusWidth+2)))
	}
}
