package agent

import (
	"cmp"
	"context"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Validate merges and checks input with no host to look at. The host keys stand in for a version or layout that is not given.
func Validate(ctx context.Context, inputs []userdata.Input, version kubelet.Version, layoutName string) diag.Report {
	var (
		layers   []config.Document
		problems diag.Report
		d        = decoder{root: rootfs.Host(), reach: unrelated, fetched: map[string]*state.Include{}}
	)
	for _, in := range inputs {
		docs, unwrapping := documentsIn(in)
		decoded, decoding := d.decode(ctx, docs)
		layers = append(layers, decoded...)
		problems.Add(append(unwrapping, decoding...)...)
	}
	settings := config.Merge(layers)
	assumedVersion, _, _ := config.Get[kubelet.Version](settings, config.KeyVersion)
	assumed, unknown := assumedLayout(settings)
	problems.Add(unknown...)
	target := kubelet.Target{Version: cmp.Or(version, assumedVersion), Consumed: layout.Consumed(cmp.Or(layoutName, assumed))}
	problems.Add(config.Check(settings, target, 0).Problems...)
	return problems
}
