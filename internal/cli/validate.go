package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
)

func (a *app) validateCommand() *cobra.Command {
	var (
		files      []string
		version    kubelet.Version
		layoutName string
		strict     bool
	)
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check documents or user-data, on any machine",
		Long: `Merges the files in order and reports every problem, with its file and line.
It needs no root, no network and no node.`,
		Example: `  nodeboot validate node.yaml
  nodeboot validate --kubernetes-version 1.30 --strict base.yaml user-data.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if files = append(files, args...); len(files) == 0 {
				return errors.New("name a file to validate, or - for standard input")
			}
			inputs, problems := a.readInputs(files)
			problems.Add(agent.Validate(cmd.Context(), inputs, version, layoutName)...)
			status := exitFor(problems)
			if status == nil && strict && problems.Has(diag.Warning) {
				status = exitInvalid
			}
			if a.report(result{OK: status == nil, Problems: problems}) && status == nil {
				a.printf("The configuration is valid.\n")
			}
			return status
		},
	}
	filesFlag(cmd, &files)
	versionFlag(cmd, &version, "check against this kubelet `version`")
	choiceFlag(cmd, &layoutName, "layout", "", "check for this kind of host", layout.Names()...)
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	a.outputFlag(cmd)
	return cmd
}
