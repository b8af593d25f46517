package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

func (a *app) planCommand() *cobra.Command {
	var (
		t        = target{previews: true}
		files    []string
		req      agent.Request
		exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would change and restart",
		Long:  "Shows a diff of each file, and what would restart and why. It changes nothing.",
		Example: `  nodeboot plan -f node.yaml
  nodeboot plan --kubernetes-version 1.34     # would this host's flags survive the upgrade?
  nodeboot plan --root /mnt/image --exit-code`,
		Args: noFiles,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withRequest(cmd, t, lookTimeout, files, req, func(ctx context.Context, ag agent.Agent, req agent.Request) error {
				outcome := ag.Plan(ctx, req)
				if err := a.showPlan(outcome); err != nil || !exitCode || !outcome.Plan.Changed() {
					return err
				}
				return exitChanges
			})
		},
	}
	filesFlag(cmd, &files)
	t.addFlags(cmd)
	overrideFlags(cmd, &req)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 3 if anything would change")
	a.outputFlag(cmd)
	return cmd
}

// showPlan prints the problems last, where the eye ends up.
func (a *app) showPlan(o agent.Outcome) error {
	switch {
	case a.format != formatText:
	case o.Plan.Changed():
		a.printChanges(o.Plan)
	case !o.Problems.Failed():
		a.printf("Nothing to change.\n")
	}
	a.report(foreseen(o))
	return exitFor(o.Problems)
}

func (a *app) printChanges(p plan.Plan) {
	for _, c := range p.Changes {
		switch {
		case c.Kind == plan.Sysctl:
		case c.HoldsCredentials():
			a.printf("%s %s (it may hold credentials, so there is no diff)\n\n", c.Op, c.Path)
		default:
			a.printDiff(c)
		}
	}
	for _, c := range p.Changes {
		if c.Kind == plan.Sysctl {
			a.printf("sysctl %s: %s -> %s\n", c.Sysctl, c.Before, c.Content)
		}
	}
	a.printLimits(p)
	if len(p.Goal.Args) > 0 {
		a.printf("the kubelet gets: %s\n", p.Goal.ShownArgs())
	}
	for _, action := range p.Actions {
		verb := [...]string{plan.ReloadSystemd: "reload systemd", plan.RereadLogind: "reload ", plan.Restart: "restart "}[action.Verb]
		a.printf("%s%s: %s\n", verb, action.Unit, action.Why)
	}
}

func (a *app) printDiff(c plan.Change) {
	from, to := c.Path, c.Path
	switch c.Op {
	case plan.Create:
		from = "/dev/null"
	case plan.Remove:
		to = "/dev/null"
	case plan.Update:
	}
	diff := udiff.Unified(from, to, string(c.Before), string(c.Content))
	if diff == "" { // a link, or an empty file
		diff = string(c.Op) + " " + c.Path + "\n"
	}
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		if c, ok := map[byte]colour{'+': green, '-': red, '@': faint}[(line + " ")[0]]; ok {
			line = a.paint(c, line)
		}
		a.printf("%s\n", line)
	}
	a.printf("\n")
}

func (a *app) printLimits(p plan.Plan) {
	for _, r := range rlimit.Resources() {
		after, managed := p.Goal.Limits[r]
		before, known := p.Drift.Limits[r]
		if !managed || known && plan.Satisfies(r, before, after) {
			continue
		}
		if known {
			a.printf("%s for new containers: soft %s -> %s, hard %s -> %s\n", r, before.Soft, after.Soft, before.Hard, after.Hard)
		} else {
			a.printf("%s for new containers: systemd's default -> soft %s, hard %s\n", r, after.Soft, after.Hard)
		}
	}
	if slices.ContainsFunc(p.Settings, func(s config.Setting) bool { return s.Key == config.LimitKey(rlimit.NoFile) && plan.IsDefault(s) }) {
		a.printf("nofile is at its default. To lower it, run \"nodeboot limits --check-nofile systemd\", then set containerd.limits.nofile.\n")
	}
}
