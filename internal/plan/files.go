package plan

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
)

const (
	publicMode  = 0o644
	privateMode = 0o600 // kubelet settings can hold credentials

	banner    = "# Written by nodeboot. Do not edit: see \"nodeboot explain\", and change its configuration.\n"
	sumPrefix = "# sum: "
)

// seal adds the banner and a checksum. A file that carries its own checksum shows a hand edit
// with no state to consult, in a fresh clone of an image too.
func seal(body string) []byte { return []byte(banner + sumLine(banner+body) + body) }

func sumLine(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s%x\n", sumPrefix, sum[:8])
}

// editedByHand is false for an empty file: there is no edit in it to lose.
func editedByHand(file host.File) bool {
	if !file.Mode.IsRegular() {
		return true
	}
	head, rest, _ := strings.Cut(string(file.Content), sumPrefix)
	sum, body, _ := strings.Cut(rest, "\n")
	return len(file.Content) > 0 && sumPrefix+sum+"\n" != sumLine(head+body)
}

func owned(path string, mode fs.FileMode, body string) Resource {
	return Resource{Kind: Owned, Path: path, Content: seal(body), Mode: mode}
}

func (p *planner) own(path string, mode fs.FileMode, body string) {
	p.Resources = append(p.Resources, owned(path, mode, body))
}

// hold leaves a file as it is, whatever the resources say.
func (p *planner) hold(paths ...string) { p.Held = append(p.Held, paths...) }

// unitDropIns come after all that their lines depend on, and the kubelet's last.
func (p *planner) unitDropIns() {
	for _, unit := range slices.Compact([]string{p.in.Wiring.RuntimeUnit, p.in.Wiring.KubeletUnit}) {
		if lines := p.unitLines[unit]; len(lines) > 0 {
			p.own(host.UnitDropIn(unit), publicMode, "[Service]\n"+strings.Join(lines, "\n")+"\n")
		}
	}
	for _, twin := range p.in.Wiring.Twins {
		if lines := p.unitLines[p.in.Wiring.KubeletUnit]; len(lines) > 0 {
			p.own(host.UnitDropIn(twin), publicMode, "[Service]\n"+strings.Join(lines, "\n")+"\n")
		}
	}
}

// diffFiles turns resources into changes. Writes come first, then removals, which start with what refers to other files.
func (p *planner) diffFiles() {
	p.Resources = append(p.Resources, p.in.Save...)
	p.State.Files = nil
	for _, r := range p.Resources {
		file, exists := p.in.Facts.Files[r.Path]
		switch {
		case r.Kind == Sysctl:
		case !exists:
			p.change(r, Create, file)
		case !bytes.Equal(file.Content, r.Content):
			p.change(r, Update, file)
		}
		if r.Kind == Owned {
			p.State.Files = append(p.State.Files, r.Path)
		}
	}
	for _, path := range slices.Backward(slices.Concat(p.in.State.Files, p.in.Wiring.Files())) {
		file, exists := p.in.Facts.Files[path]
		if !exists || slices.Contains(p.State.Files, path) || p.Touches(path) {
			continue
		}
		if !p.inScope(path) || !p.change(Resource{Kind: Owned, Path: path, Mode: file.Mode.Perm()}, Remove, file) {
			p.State.Files = append(p.State.Files, path)
		}
	}
	for _, path := range p.in.Drop {
		if file, exists := p.in.Facts.Files[path]; exists {
			p.change(Resource{Kind: Saved, Path: path, Mode: file.Mode.Perm()}, Remove, file)
		}
	}
	slices.Sort(p.State.Files)
}

// inScope keeps prestart away from units and sysctls, which take more than a kubelet start to bring into effect.
func (p *planner) inScope(path string) bool {
	return p.in.Scope != KubeletStart || path != host.SysctlDropIn && !isUnitPath(path)
}

func isUnitPath(path string) bool { return strings.HasPrefix(path, "/etc/systemd/system/") }

// change adds a change, unless the file must stay as it is.
func (p *planner) change(r Resource, op Op, file host.File) bool {
	if slices.Contains(p.Held, r.Path) {
		return false
	}
	if r.Kind == Owned && op != Create && editedByHand(file) && !p.in.Force {
		problem := diag.Newf(diag.Failure, "edited-by-hand", diag.In(r.Path), "this file of nodeboot's was edited by hand").
			Fixf("Move the edit into nodeboot's configuration or a file of your own, then run \"nodeboot apply --force\".")
		if p.in.Scope == Nothing {
			problem.Severity, problem.Fix = diag.Warning, "It is kept. Delete it if you do not need the edit."
		}
		p.Problems.Add(problem)
		p.hold(r.Path)
		return false
	}
	p.Changes = append(p.Changes, Change{Resource: r, Op: op, Before: file.Content})
	return true
}

// present reports whether a file exists once the changes are made.
func (p *planner) present(path string) bool {
	if i := slices.IndexFunc(p.Changes, func(c Change) bool { return c.Path == path }); i >= 0 {
		return p.Changes[i].Op != Remove
	}
	_, exists := p.in.Facts.Files[path]
	return exists
}
