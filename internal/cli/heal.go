package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
)

func (a *app) healCommand() *cobra.Command {
	var runtime bool
	cmd := &cobra.Command{
		Use:    "heal",
		Short:  "Find the settings that the kubelet exits on; " + agent.HealUnit + " runs this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAgent(cmd, target{}, 30*time.Minute, func(ctx context.Context, ag agent.Agent) error {
				if runtime {
					return a.fail(cmd.Name(), ag.HealRuntime(ctx).Problems)
				}
				return a.fail(cmd.Name(), ag.Heal(ctx).Problems)
			})
		},
	}
	cmd.Flags().BoolVar(&runtime, "runtime", false, "watch containerd instead")
	return cmd
}
