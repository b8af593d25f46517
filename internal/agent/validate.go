package agent

import (
	"cmp"
	"context"
	"path"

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
		docs, unwrapping := DocumentsFor(in)
		decoded, decoding := d.decode(ctx, docs)
		layers = append(layers, decoded...)
		checker.Problems.Add(append(unwrapping, decoding...)...)
	}
	checker.Settings = config.Merge(layers)
	assumedLayout, assumedVersion := assumed(checker.Settings)
	checker.Target = layout.Target(cmp.Or(layoutName, assumedLayout), cmp.Or(version, assumedVersion))
	checker.Run(concerns)
	return checker.Problems
}

// DocumentsFor returns what a node would get from a file, as user-data or otherwise, lowest layer first.
// That includes the documents that a cloud-config writes to conf.d.
func DocumentsFor(in userdata.Input) ([]userdata.Document, diag.Report) {
	files, problems := userdata.WrittenTo(ConfDir, in)
	var written []userdata.Document
	for _, file := range files {
		if !hasConfigSuffix(path.Base(file.Path)) {
			problems.Add(diag.Newf(diag.Warning, "not-read", file.Place, "nodeboot would not read %s", file.Path).Fixf("End its name in .yaml, .yml or .json."))
		} else if !isBlank(file.Data) {
			docs, found := documentsIn(file.Input)
			written, problems = append(written, docs...), append(problems, found...)
		}
	}
	docs, found := documentsIn(in)
	if len(files)+len(problems) > 0 {
		docs, found = userdata.Unwrap(in.Name, in.Data) // it need not have any of its own
	}
	return append(written, docs...), append(problems, found...)
}
