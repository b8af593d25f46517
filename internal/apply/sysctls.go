package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

func (r *run) setSysctls() error {
	for _, c := range r.txn.sysctls {
		if _, wanted := r.Plan.Goal.Sysctls[c.Sysctl]; !wanted {
			r.Problems.Add(r.giveBack(map[sysctl.Name]state.Original{c.Sysctl: {Was: string(c.Content)}})...)
			continue
		}
		err := r.setSysctl(c.Sysctl, string(c.Content))
		if err == nil {
			continue
		}
		problem := diag.Newf(diag.Failure, "sysctl-refused", diag.In(c.Path), "the kernel does not take %q for %s: %v", c.Content, c.Sysctl, err).
			Fixf("Give a value in this parameter's range, written the way that the kernel prints it.")
		if r.Mode != NoWait {
			return harm{problem}
		}
		r.Problems.Add(problem)
	}
	return nil
}

// setSysctl reads the value back, since the kernel may take one and store another.
func (t Target) setSysctl(name sysctl.Name, want string) error {
	if err := t.Disk.SetValue(name.Path(), want); err != nil {
		return diag.Errno(err)
	}
	if got := t.sysctl(name); got != want {
		return fmt.Errorf("it reports %q instead", got)
	}
	return nil
}

func (t Target) sysctl(name sysctl.Name) string { return sysctl.Normal(t.Root.Value(name.Path())) }

// giveBack restores old values. Some parameters only go one way, so a failure must not hold up the rest of an undo.
func (t Target) giveBack(originals map[sysctl.Name]state.Original) (warnings diag.Report) {
	for _, name := range slices.Sorted(maps.Keys(originals)) {
		was := originals[name].Was
		if t.Services == nil || t.sysctl(name) == was {
			continue
		}
		if err := t.setSysctl(name, was); err != nil {
			warnings.Add(diag.Newf(diag.Warning, "sysctl-stays", diag.In(name.Path()), "%s cannot go back to %q: %v", name, was, err).
				Fixf("It keeps its value until the next boot."))
		}
	}
	return warnings
}

// stillOurs leaves out the parameters that a reboot, or someone else, has set since.
func (t Target) stillOurs(originals map[sysctl.Name]state.Original) map[sysctl.Name]state.Original {
	ours := maps.Clone(originals)
	maps.DeleteFunc(ours, func(name sysctl.Name, value state.Original) bool { return t.sysctl(name) != value.Wrote })
	return ours
}
