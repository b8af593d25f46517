package plan

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/unitfile"
)

// carryByEnvironment has prestart add the arguments through a variable, anew at each start.
// The unit names no argument itself, so it starts whatever becomes of the kubelet's version or of nodeboot.
func (p *planner) carryByEnvironment(delivery kubelet.Delivery) {
	w := p.in.Wiring
	if len(delivery.Fields) > 0 {
		p.own(w.SettingsFile, privateMode, string(kubelet.Render(delivery.Fields)))
	}
	p.Goal.Args = delivery.Args
	// A copy of a file that is not there yet would start a kubelet that is meant to wait for it.
	if len(delivery.Fields) > 0 && (w.MergedFile == "" || !w.Kubelet.NoMain) {
		p.Goal.Args = slices.Concat(w.Pointer, delivery.Args)
		if w.MergedFile != "" {
			merged := kubelet.Render(w.Kubelet.MergedCopy(delivery.Fields))
			p.AtStart = append(p.AtStart, owned(w.MergedFile, privateMode, string(merged)))
		}
	}

	lines := []string{
		"# Each line is optional, so the kubelet starts without nodeboot too, and never with stale arguments.",
		"ExecStartPre=-/bin/rm -f " + layout.EnvFile,
		p.prestartLine(),
		"EnvironmentFile=-" + layout.EnvFile,
	}
	env := unitfile.EnvLine(host.AddedVariable, p.Goal.AddedArgs())
	command, blocker := w.Command, w.Command.Outranked
	switch {
	case len(command.Words) == 0 || w.Obstacle != nil:
	case p.variableSuffices():
		env += unitfile.EnvLine(command.Variable, strings.TrimSpace(command.VariableValue+" "+p.Goal.AddedArgs()))
	default:
		restated := strings.ReplaceAll(strings.TrimSpace(command.ExecStart.Value), "\n", " ")
		lines = append(lines, "ExecStart=", "ExecStart="+restated+" $"+host.AddedVariable)
		if command.ExecStart.Outranks {
			blocker = command.ExecStart.Place
		}
	}
	if blocker.Source != "" && len(p.Goal.Args) > 0 {
		p.Problems.Add(diag.Newf(diag.Failure, "outranked", blocker, "this line loads after nodeboot's drop-in, and would keep nodeboot's arguments from the kubelet").
			Fixf("Rename the file so that it sorts before %s.", host.OwnName))
	}
	p.unitLines[w.KubeletUnit] = append(p.unitLines[w.KubeletUnit], lines...)
	if len(p.Goal.Args) > 0 {
		p.AtStart = append(p.AtStart, owned(layout.EnvFile, privateMode, env))
	}
}

// variableSuffices reports whether ExecStart has a variable, with nothing after it that would beat nodeboot's arguments.
func (p *planner) variableSuffices() bool {
	command := p.in.Wiring.Command
	after := kubelet.ParseCommandLine(command.Words[command.AfterVariable:])
	return command.Variable != "" && !slices.ContainsFunc(after, func(theirs kubelet.Arg) bool {
		// --config counts before it is needed, since a downgrade can bring the need with no apply.
		return theirs.Name == "config" || slices.ContainsFunc(p.Goal.Args, func(ours kubelet.Arg) bool { return ours.Name == theirs.Name })
	})
}

// ShownArgs returns Args for people to read, with credentials masked.
func (g Goal) ShownArgs() string {
	g.Args = slices.Clone(g.Args)
	for i, arg := range g.Args {
		if slices.ContainsFunc(kubelet.Entries([]kubelet.Arg{arg}), kubelet.Entry.Secret) {
			g.Args[i].Value = config.Masked
		}
	}
	return g.AddedArgs()
}

// AddedArgs returns Args as the value of a variable in ExecStart.
func (g Goal) AddedArgs() string {
	words := make([]string, len(g.Args))
	for i, arg := range g.Args {
		words[i] = arg.String()
	}
	return unitfile.JoinWords(words)
}
