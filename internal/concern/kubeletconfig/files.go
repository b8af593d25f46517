package kubeletconfig

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// checkFiles holds the entries against the files that the kubelet reads as it starts.
// It withholds a policy that the kubelet would exit on.
func checkFiles(root rootfs.Root, in concern.Input, entries []kubelet.Entry) (_ []kubelet.Entry, problems diag.Report) {
	if !in.Wiring.Reaches() || len(entries) == 0 && in.Scope == resource.KubeletStart {
		return entries, nil
	}
	r, host := root.Reader(), in.Wiring.Kubelet
	for _, file := range host.Version.NeededFiles(entries) {
		if !host.Pending && !r.Exists(file.Path) && r.Err() == nil {
			problems.Add(file.Missing())
		}
	}
	for _, state := range host.PolicyStates(entries) {
		content, _ := r.Bytes(state.Path)
		changed := state.Check(content)
		if i := slices.Index(entries, state.Policy); i >= 0 && len(changed) > 0 {
			entries = slices.Delete(entries, i, i+1)
		} else {
			changed = changed.AtMost(diag.Warning) // there is nothing to withhold
		}
		problems.Add(changed...)
	}
	// No setting is written from these files, so one that cannot be read costs only its check.
	return entries, append(problems, r.Problems().AtMost(diag.Warning)...)
}
