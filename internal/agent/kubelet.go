package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/schema"
)

const (
	keyLayout  = "host.layout"
	keyVersion = "host.kubernetesVersion"
)

// Format is the keys of a document: those of the concerns, and those that steer a run itself.
func Format(concerns []concern.Concern) config.Format {
	format := config.Format{hostKeys, onFailureKeys}
	for _, c := range concerns {
		format = append(format, c.Keys)
	}
	return format
}

func hostKeys(d *config.Decoder) config.Keys {
	name := config.Scalar(schema.OneOf(layout.Names()...), func(f config.Field, name string) {
		if slices.Contains(layout.Names(), name) {
			d.Set(f, keyLayout, config.Text(name))
		} else {
			f.Invalid("unknown-layout", fmt.Sprintf("there is no layout %q", name), "The layouts are "+strings.Join(layout.Names(), ", ")+".")
		}
	})
	version := config.Scalar(schema.Text().Matching(`1\.[1-9]`), func(f config.Field, text string) {
		if version, err := kubelet.ParseVersion(text); err == nil {
			d.Set(f, keyVersion, version)
		} else {
			f.Invalid("bad-value", fmt.Sprintf("%q is not a Kubernetes version", text), `Write it like "1.30".`)
		}
	})
	return config.Keys{"host": d.Section(config.Keys{
		"layout":            d.Setting(keyLayout, name).About("How the kubelet will be installed."),
		"kubernetesVersion": d.Setting(keyVersion, version).About(`The kubelet's version, such as "1.30".`),
	}).About("What to assume where no kubelet can be detected, as in an image build.")}
}

// assumed returns what the host keys say.
func assumed(settings config.Settings) (layoutName string, version kubelet.Version) {
	name, _, _ := config.Get[config.Text](settings, keyLayout)
	version, _, _ = config.Get[kubelet.Version](settings, keyVersion)
	return string(name), version
}

// findKubelet recognises the layout and learns the version: from the flag, the binary, dpkg, or the host keys.
func (s *survey) findKubelet(ctx context.Context, settings config.Settings) (_ kubelet.Target, problems diag.Report) {
	r := s.Root.Reader()
	assumedLayout, assumedVersion := assumed(settings)
	h, version := layout.Detect(r, assumedLayout), s.Version
	if s.in.Self = Self(r); s.instance != nil {
		h.UserData = s.instance.Types
	}
	switch {
	case version != 0:
	case h.Installed && s.Root.IsHost() && h.Program != "" && r.Exists(h.Program):
		var err error
		namesGates := len(settings.Under("kubelet.config.featureGates.")) > 0
		if s.program, err = host.AskProgram(ctx, s.Root, h.Program, h.HasHelp && namesGates); err != nil {
			problems.Add(diag.Newf(diag.Failure, "kubelet-version", diag.In(h.Program), "the kubelet does not tell its version: %v", err).
				Fixf("Reinstall the kubelet."))
		}
		version = s.program.Version
	default:
		version = cmp.Or(host.PackagedVersion(r, h.Package), assumedVersion)
	}
	if !h.Installed && assumedLayout == "" && version == 0 {
		s.in.Wiring = h.WithoutKubelet()
		return kubelet.Target{}, problems
	}
	s.in.Wiring = h.Wire(version, s.in.State)
	if w := s.in.Wiring; version == 0 && h.Installed && !s.Root.IsHost() && w.Obstacle == nil && w.Err == nil {
		problems.Add(diag.Newf(diag.Invalid, "kubelet-version", diag.In(h.Program), "cannot tell the version of the kubelet in this tree, since no program in it is run").
			Fixf("Pass --kubernetes-version, or set host.kubernetesVersion."))
	}
	target := layout.Target(h.Layout, version)
	target.Gates, target.Host, target.HostKnown = s.program.Gates, s.in.Wiring.Kubelet.Setup, !s.in.Wiring.Kubelet.Pending
	return target, problems
}

// badFlags finds the host's own flags and feature gates that the kubelet would exit on.
func (s *survey) badFlags(target kubelet.Target) diag.Report {
	if target.Version < kubelet.Oldest {
		return nil
	}
	host := s.in.Wiring.Kubelet
	// A distribution's presets change with its version. The rest is read as the kubelet reads it: a field is no flag here.
	_, problems := target.Check(kubelet.Entries(slices.DeleteFunc(slices.Clone(host.Args), func(arg kubelet.Arg) bool { return arg.Preset })))
	problems = slices.Concat(problems.AtLeast(diag.Invalid).AtMost(diag.Failure), host.CheckGates()).Distinct()
	for i, p := range problems {
		if p.ID == "unknown-feature-gate" && s.Version == 0 { // a vendor's build may have gates of its own
			problems[i].Severity = diag.Warning
		}
	}
	return problems
}
