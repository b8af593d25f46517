package layout

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// nodeConfigRuntime hands containerd's settings to nodeadm, which merges them into the config.toml that it writes.
type nodeConfigRuntime struct{ *Generator }

func (nodeConfigRuntime) generated() criconfig.Config {
	builtIn := diag.In("built into nodeadm")
	return criconfig.Config{
		criconfig.RuntimeType(criconfig.Runc):   {Data: criconfig.RuncShim, Place: builtIn},
		criconfig.SystemdCgroup(criconfig.Runc): {Data: true, Place: builtIn},
		criconfig.BaseSpec(criconfig.Runc):      {Data: nodeadmSpec, Place: builtIn},
		criconfig.HostsDir:                      {Data: "/etc/containerd/certs.d:/etc/docker/certs.d", Place: builtIn},
		criconfig.DiscardLayers:                 {Data: true, Place: builtIn},
	}
}

func (nodeConfigRuntime) refusal(key criconfig.Key, value criconfig.Value) (cause, fix string) {
	if (criconfig.Config{key: value}).Secret() {
		return "nodeadm logs its configuration, and writes it to files that anyone can read", "Use a credential provider of the kubelet's, or imagePullSecrets."
	}
	return "", ""
}

func (c nodeConfigRuntime) carry(r *rootfs.Reader, w Wiring, req RuntimeRequest) (d RuntimeDelivery) {
	if len(req.Ours) == 0 {
		return d
	}
	// nodeadm chooses its template by the tables that it is given, and fails on version 3 for containerd 1.
	version := req.Host.Version
	if req.Host.Major() == 2 {
		version = max(version, 3)
	}
	var doc struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Spec       struct{ Containerd struct{ Config string } }
	}
	doc.APIVersion, doc.Kind, doc.Spec.Containerd.Config = nodeConfigAPI, "NodeConfig", strings.TrimSpace(req.Ours.Render(version))+"\n"
	file := resource.YAML(path.Join(nodeadmDir, ownRuntimeYAML), resource.Private, doc)
	d.Files = []resource.File{file}
	written := host.ReadRuntime(r, w.Where).Config
	d.Pending = slices.ContainsFunc(req.Ours.Keys(), func(key criconfig.Key) bool { return !reflect.DeepEqual(written[key].Data, req.Ours[key].Data) })
	switch {
	case req.Live == nil || !req.Live.Runtime.Running():
	case d.Pending:
		d.Problems.Add(c.nextBoot(file.Path, req.Scope))
	case req.Live.Runtime.Predates(c.Written):
		d.Outdated = map[string]string{w.RuntimeUnit: "it was started before " + c.Name + " wrote its files"}
	}
	return d
}
