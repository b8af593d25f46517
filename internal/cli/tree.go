package cli

import "github.com/spf13/cobra"

// Tree returns the commands, for programs that describe them. To run one, use Main.
func Tree() *cobra.Command {
	root := new(app).rootCommand()
	root.InitDefaultCompletionCmd()
	return root
}
