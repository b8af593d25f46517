package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker, in builds that the Makefile makes.
var release string

// version falls back on what the go command recorded: the module's version, or the commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return nextRelease + "-dev"
}

// nextRelease is what a build with no record of its commit is on the way to.
const nextRelease = "v0.1.0"

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print nodeboot's version",
		Example: "  nodeboot version -o json",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.format == formatText {
				a.printf("nodeboot %s %s\n", version(), platform)
				return
			}
			a.printJSON(struct {
				Version  string `json:"version"`
				Platform string `json:"platform"`
			}{version(), platform})
		},
	}
	a.outputFlag(cmd)
	return cmd
}
