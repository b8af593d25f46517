package agent

import (
	"cmp"
	"context"

	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Validate merges and checks input with no host to look at. The host keys stand in for a version or layout that is not given.
func Validate(ctx context.Context, concerns []concern.Concern, inputs []userdata.Input, version kubelet.Version, layoutName string) diag.Report {
	var (
		layers  []config.Document
		checker concern.Checker
		d       = newDecoder(rootfs.Host(), concerns, unrelated)
	)
	for _, in := range inputs {
		docs, unwrapping := documentsIn(in)
		decoded, decoding := d.decode(ctx, docs)
		layers = append(layers, decoded...)
		checker.Problems.Add(append(unwrapping, decoding...)...)
	}
	checker.Settings = config.Merge(layers)
	assumedLayout, assumedVersion := assumed(checker.Settings)
	checker.Target = kubelet.Target{Version: cmp.Or(version, assumedVersion), Consumed: layout.Consumed(cmp.Or(layoutName, assumedLayout))}
	checker.Run(concerns)
	return checker.Problems
}
