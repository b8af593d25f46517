package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/systemd"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

const (
	formatText = "text"
	formatJSON = "json"
)

// choice is a flag with a fixed set of values.
type choice struct {
	value   *string
	choices []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.choices, "|") }

func (c choice) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return fmt.Errorf("choose one of %s", strings.Join(c.choices, ", "))
	}
	*c.value = value
	return nil
}

func choiceFlag(cmd *cobra.Command, value *string, name, shorthand, usage string, choices ...string) {
	cmd.Flags().VarP(choice{value, choices}, name, shorthand, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
}

// outputFlag adds -o, with text, json and any further formats.
func (a *app) outputFlag(cmd *cobra.Command, more ...string) {
	a.format = formatText
	choiceFlag(cmd, &a.format, "output", "o", "output format", append([]string{formatText, formatJSON}, more...)...)
}

func versionFlag(cmd *cobra.Command, version *kubelet.Version, usage string) {
	cmd.Flags().Func("kubernetes-version", usage, func(text string) (err error) {
		*version, err = kubelet.ParseVersion(text)
		return err
	})
}

// timeoutFlag adds --timeout. No wait is endless, so it must be positive.
func timeoutFlag(cmd *cobra.Command, timeout *time.Duration, fallback time.Duration, usage string) {
	*timeout = fallback
	cmd.Flags().Func("timeout", fmt.Sprintf("%s, as a `duration` (default %s)", usage, fallback), func(text string) (err error) {
		if *timeout, err = time.ParseDuration(text); err != nil || *timeout <= 0 {
			return errors.New("give a time with its unit, such as 90s or 5m")
		}
		return nil
	})
}

// target is the flags that say which host or tree to work on.
type target struct {
	root    string
	isTree  bool
	version kubelet.Version
	// previews allows a version on the live host, for a command that only looks.
	previews bool
}

func (t *target) addFlags(cmd *cobra.Command) {
	// An unset shell variable must not turn a build step into a change of the build machine.
	cmd.Flags().Func("root", "work on the image tree under `DIR`, with no D-Bus and no restarts", func(dir string) error {
		if t.root, t.isTree = dir, true; dir == "" {
			return errors.New("name a directory")
		}
		return nil
	})
	_ = cmd.MarkFlagDirname("root")
	usage := "the `version` of the kubelet under --root"
	if t.previews {
		usage = "plan for this kubelet `version`, and check the host's own flags against it"
	}
	versionFlag(cmd, &t.version, usage)
}

// withAgent runs work on the target, within the timeout.
func (a *app) withAgent(cmd *cobra.Command, t target, timeout time.Duration, work func(context.Context, agent.Agent) error) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	ag := agent.Agent{Root: rootfs.Host(), Version: t.version, Progress: a.progress}
	switch {
	case t.isTree:
		var err error
		if ag.Root, err = rootfs.Open(t.root); err != nil {
			return fmt.Errorf("--root: %w", err)
		}
	case t.version != 0 && !t.previews:
		return errors.New("--kubernetes-version goes with --root: on a live host, the installed kubelet decides")
	default:
		bus := &systemd.Bus{}
		defer bus.Close()
		ag.Bus = bus
	}
	return work(ctx, ag)
}

// lookTimeout bounds the commands that only look.
const lookTimeout = 2 * time.Minute

func filesFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringArrayVarP(names, "file", "f", nil, "a document or whole user-data in `FILE`, or - for standard input; repeats")
}

// readInputs reads every file, so that one run reports each that it cannot.
func (a *app) readInputs(names []string) (inputs []agent.Input, problems diag.Report) {
	for _, name := range names {
		in, err := a.readInput(name)
		if problem, ok := errors.AsType[diag.Problem](err); ok {
			problems.Add(problem)
		} else if err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			problems.Add(diag.Newf(diag.Invalid, "unreadable", diag.In(in.Name), "cannot read it: %v", err).Fixf("Name a file that you can read, or - for standard input."))
		} else {
			inputs = append(inputs, in)
		}
	}
	return inputs, problems
}

func (a *app) readInput(name string) (in agent.Input, err error) {
	in.Name = name
	reader := a.in
	if name == "-" {
		in.Name = agent.Stdin
	} else {
		file, err := os.Open(name)
		if err != nil {
			return in, err
		}
		defer func() { _ = file.Close() }()
		reader = file
	}
	in.Data, err = userdata.Read(in.Name, reader)
	return in, err
}

// noFiles is the Args of a command that takes its files with -f.
func noFiles(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: a file goes after -f", args[0])
	}
	return nil
}
