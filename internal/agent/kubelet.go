package agent

import (
	"context"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
)

// node is the kubelet that a plan is for.
type node struct {
	wiring   layout.Wiring
	target   kubelet.Target
	program  host.Program
	problems diag.Report
}

// findKubelet recognises the layout and learns the version: from the flag, the binary, dpkg, or the host keys.
func (a Agent) findKubelet(ctx context.Context, settings config.Settings) (node, error) {
	var n node
	assumed, problems := assumedLayout(settings)
	n.problems = problems
	h, err := layout.Detect(a.Root, assumed)
	if err != nil {
		return n, err
	}
	version := a.Version
	canAsk := h.Installed && a.Root.IsHost() && h.Program != "" && a.Root.Exists(h.Program)
	if version == 0 && canAsk {
		if n.program, err = host.AskProgram(ctx, a.Root, h.Program, h.HasHelp && namesGates(settings)); err != nil {
			n.problems.Add(diag.Newf(diag.Failure, "kubelet-version", diag.In(h.Program), "the kubelet does not tell its version: %v", err).
				Fixf("Reinstall the kubelet."))
		}
		version = n.program.Version
	}
	if version == 0 && !canAsk {
		version = host.PackagedVersion(a.Root, h.Package)
	}
	if version == 0 && !canAsk {
		version, _, _ = config.Get[kubelet.Version](settings, config.KeyVersion)
	}

	if !h.Installed && assumed == "" && version == 0 {
		n.wiring = h.WithoutKubelet()
		return n, nil
	}
	n.wiring = h.Wire(version)
	n.target = kubelet.Target{Version: version, Gates: n.program.Gates, Consumed: layout.Consumed(h.Layout)}
	if version == 0 && h.Installed && !a.Root.IsHost() && n.wiring.Obstacle == nil {
		n.problems.Add(diag.Newf(diag.Invalid, "kubelet-version", diag.In(h.Program), "cannot tell the version of the kubelet in this tree, since no program in it is run").
			Fixf("Pass --kubernetes-version, or set host.kubernetesVersion."))
	}
	return n, nil
}

func namesGates(settings config.Settings) bool {
	return len(settings.Under(config.FieldPrefix+"featureGates.")) > 0
}

func assumedLayout(settings config.Settings) (string, diag.Report) {
	name, s, ok := config.Get[config.Text](settings, config.KeyLayout)
	if ok && !slices.Contains(layout.Names(), string(name)) {
		return "", diag.Report{UnknownLayout(s.Origin, s.Key, string(name))}
	}
	return string(name), nil
}

// UnknownLayout is the problem of a key or flag that names no layout.
func UnknownLayout(place diag.Place, key, name string) diag.Problem {
	return diag.Newf(diag.Invalid, "unknown-layout", place, "%s: there is no layout %q", key, name).
		Fixf("The layouts are %s.", strings.Join(layout.Names(), ", "))
}

// hostFlagProblems finds the host's own flags that the kubelet would exit on.
func (n node) hostFlagProblems() diag.Report {
	if n.target.Version < kubelet.Oldest {
		return nil
	}
	// A distribution's presets change with its version. The rest is read as the kubelet reads it: a field is no flag here.
	args := slices.DeleteFunc(slices.Clone(n.wiring.Kubelet.Args), func(arg kubelet.Arg) bool { return arg.Preset })
	_, problems := n.target.Check(kubelet.Entries(args))
	problems = problems.AtLeast(diag.Invalid)
	for i := range problems {
		problems[i].Severity = diag.Failure
	}
	return problems
}
