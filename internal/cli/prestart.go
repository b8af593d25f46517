package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
)

// prestartTimeout is well inside systemd's default start timeout of 90s, which would fail the kubelet's start.
const prestartTimeout = 45 * time.Second

func (a *app) prestartCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:    "prestart",
		Short:  "Plan the kubelet's settings again; its unit runs this before each start",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAgent(cmd, t, prestartTimeout, func(ctx context.Context, ag agent.Agent) error {
				ag.Instance = true
				outcome := ag.Prestart(ctx)
				if a.format == formatText && !outcome.Plan.Changed() { // keep the kubelet's log quiet
					return a.fail(cmd.Name(), outcome.Problems)
				}
				return a.finish(outcome)
			})
		},
	}
	t.addFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}
