package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
)

func (a *app) healCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "heal",
		Short:  "Find the settings that the kubelet exits on; " + agent.HealUnit + " runs this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAgent(cmd, target{}, 30*time.Minute, func(ctx context.Context, ag agent.Agent) error {
				return a.fail(cmd.Name(), ag.Heal(ctx).Problems)
			})
		},
	}
}
