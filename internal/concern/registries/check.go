package registries

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/nodeboot/nodeboot/internal/check"
	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/resource"
)

// check also runs on a host that has no settings, where it warns of the host's own files.
func (d *decision) check(s concern.Subject) check.Result {
	fault, unit := check.Warn, d.Wiring.RuntimeUnit
	if len(d.settings) > 0 {
		fault = check.Fail
	}
	switch {
	case d.Wiring.RuntimeObstacle != nil:
		return check.Is(check.Skip, "%s", d.Wiring.RuntimeObstacle.Message)
	case !d.Live.Runtime.Running():
		return check.Is(check.Skip, "%s is not running", unit)
	case s.Outdated[unit] != "":
		return check.Is(check.Fail, "%s needs a restart: %s", unit, s.Outdated[unit]).Fixf(check.RunApply)
	}
	cri, err := d.Live.CRI()
	if err != nil || cri.Fault != "" {
		return check.Is(check.Skip, "containerd does not serve the CRI")
	}
	config := d.planned
	if config == nil {
		config = d.GeneratedRuntime(s.Reader).Config
	}
	list := config.Text(criconfig.HostsDir)
	if live, shown := cri.Setting("registry", "config_path"); shown {
		list = fmt.Sprint(live)
	}
	read := filepath.SplitList(list)
	if len(read) > 1 && cri.AtLeast("2.1.0") && !pullsLocally(config) {
		read = nil // its transfer service takes the list for one name
	}
	count := 0
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(append(filepath.SplitList(list), usualDir)))) {
		for _, registry := range s.List(dir) {
			file := path.Join(dir, registry.Name(), criconfig.HostsFile)
			text, found := s.Bytes(file)
			status := check.Warn
			if slices.ContainsFunc(d.want.Files, func(f resource.File) bool { return f.Path == file }) {
				status = fault
			}
			switch err := criconfig.CheckHosts(string(text), !cri.AtLeast("1.7.32")); {
			case !found && registry.IsDir() && len(s.List(path.Dir(file))) == 0 && s.Exists(path.Join(dir, "_default", criconfig.HostsFile)):
				return check.Is(check.Warn, "the empty directory %s keeps containerd from using _default for that registry", path.Dir(file)).Fixf("remove it")
			case !found:
			case !slices.ContainsFunc(read, func(other string) bool { return path.Clean(other) == path.Clean(dir) }):
				return check.Is(status, "containerd does not read %s: its config_path is %q", file, list).
					Fixf("set registry.config_path to that one directory under containerd.config, or move the registry to containerd.registries")
			case err != nil:
				return check.Is(status, "containerd ignores %s and goes to the real registry, because %v", file, err).Fixf("correct that file")
			default:
				count++
			}
		}
	}
	if count == 0 {
		return check.Is(check.Skip, "no registry has settings")
	}
	return check.Is(check.Pass, "containerd reads %s, and each hosts.toml there is sound (%d)", list, count)
}
