package plan

import (
	"slices"
	"strconv"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
)

// carryByKubeletArg lists the arguments in a drop-in of the program that starts the kubelet.
// That file outlives a boot, so the one that it points at does too, and is written first.
func (p *planner) carryByKubeletArg(delivery kubelet.Delivery) {
	w := p.in.Wiring
	p.Goal.Args = delivery.Args
	if fields := delivery.Fields; len(fields) > 0 {
		if w.MergedFile != "" && !w.Kubelet.NoMain {
			fields, p.Goal.Args = w.Kubelet.MergedCopy(fields), slices.Concat(w.Pointer, delivery.Args)
		}
		p.own(w.SettingsFile, privateMode, string(kubelet.Render(fields)))
		p.PrivateDirs = []string{w.PrivateDir}
	}
	if len(p.Goal.Args) == 0 {
		return
	}
	if w.ArgsObstacle != nil {
		p.Problems.Add(*w.ArgsObstacle)
	}
	p.refuseLaterArgs(delivery.Args)
	body := "kubelet-arg+:\n"
	for _, arg := range p.Goal.Args {
		if slices.Contains(w.Joined, arg.Name) {
			arg.Name += "+"
		}
		body += "  - " + strconv.Quote(arg.Name+"="+arg.Value) + "\n"
	}
	p.own(w.ArgsFile, privateMode, body)
}

// keepPointedAt leaves the settings in place while a list of arguments that may name them has to stay.
func (p *planner) keepPointedAt() {
	if file, exists := p.in.Facts.Files[p.in.Wiring.ArgsFile]; exists && editedByHand(file) && !p.in.Force {
		p.hold(p.in.Wiring.SettingsFile)
	}
}

// refuseLaterArgs reports the host's flags that come after nodeboot's and undo them.
func (p *planner) refuseLaterArgs(args []kubelet.Arg) {
	for _, theirs := range p.in.Wiring.LaterArgs {
		for _, ours := range args {
			if ours.Name == theirs.Name && undoes(theirs, ours) {
				p.Problems.Add(diag.Newf(diag.Failure, "outranked", theirs.Place, "this --%s comes after nodeboot's, so the one at %v would have no effect", theirs.Name, ours.Place).
					Fixf("Remove it here, or move it to a file that loads before nodeboot's."))
			}
		}
	}
}

// undoes is false for a flag whose uses add up.
func undoes(later, earlier kubelet.Arg) bool {
	both, alone := kubelet.Entries([]kubelet.Arg{earlier, later}), kubelet.Entries([]kubelet.Arg{later})
	return slices.ContainsFunc(kubelet.Entries([]kubelet.Arg{earlier}), func(e kubelet.Entry) bool {
		got := valueOf(both, e.Key)
		return got != e.Value && got == valueOf(alone, e.Key)
	})
}

func valueOf(entries []kubelet.Entry, key string) kubelet.Value {
	if i := slices.IndexFunc(entries, func(e kubelet.Entry) bool { return e.Key == key }); i >= 0 {
		return entries[i].Value
	}
	return ""
}
