package layout

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// rancherRuntime gives k3s or RKE2 its own options where it has one for a key, and extends its template with the rest.
type rancherRuntime struct {
	name                    string
	optionsDir, templateDir string
	version                 kubelet.Version
}

// rancherTemplatesSince is when every release has the template "base" and the option default-runtime.
const rancherTemplatesSince kubelet.Version = 29

// rancherFinds lists the runtimes that the program adds by itself, if it finds their binaries.
func rancherFinds() []string {
	return strings.Fields("nvidia nvidia-experimental nvidia-cdi crun lunatic slight spin wws wasmedge wasmer wasmtime")
}

func rancherOptionFor(key criconfig.Key) string {
	return map[criconfig.Key]string{criconfig.SandboxImage: "pause-image", criconfig.DefaultRuntime: "default-runtime"}[key]
}

func (c rancherRuntime) generated() criconfig.Config {
	builtIn := diag.In("built into " + c.name)
	config := criconfig.Config{criconfig.SystemdCgroup(criconfig.Runc): {Data: true, Place: builtIn}}
	for _, name := range append(rancherFinds(), criconfig.Runc) {
		config[criconfig.RuntimeType(name)] = criconfig.Value{Data: criconfig.RuncShim, Place: builtIn}
	}
	return config
}

// refusal keeps out each table that the base template may have, since containerd does not start with a table that is named twice.
func (c rancherRuntime) refusal(key criconfig.Key, _ criconfig.Value) (cause, fix string) {
	names, depth := key.Names(), len(criconfig.Runtimes.Names())
	switch isRuntime := key.In(criconfig.Runtimes) && len(names) > depth; {
	case key == criconfig.SandboxImage:
	case c.version != 0 && c.version < rancherTemplatesSince:
		return fmt.Sprintf("%s before %s has no template to extend", c.name, rancherTemplatesSince), "Upgrade it, or remove the setting."
	case key == criconfig.DefaultRuntime:
	case isRuntime && slices.Contains(rancherFinds(), names[depth]):
		return c.name + " adds this runtime by itself when it finds the binary", "Remove the entry. defaultRuntime can still name it."
	case isRuntime && names[depth] != criconfig.Runc:
	case key.IsCRI(), len(names) == 1, names[0] == "grpc", slices.Contains(names, "io.containerd.internal.v1.opt"):
		return c.name + " writes this table itself, and a template cannot repeat one", "Use an option of " + c.name + ", or write a whole config.toml.tmpl of your own."
	}
	return "", ""
}

func (c rancherRuntime) carry(_ *rootfs.Reader, _ Wiring, req RuntimeRequest) (d RuntimeDelivery) {
	options, tables := map[string]yamltree.Quoted{}, criconfig.Config{}
	for key, value := range req.Ours {
		if option := rancherOptionFor(key); option != "" {
			options[option] = yamltree.Quoted(req.Ours.Text(key))
		} else {
			tables[key] = value
		}
	}
	// With both templates, an upgrade to containerd 2 needs no change.
	for version, name := range []string{2: "config.toml.tmpl", 3: "config-v3.toml.tmpl"} {
		if name != "" && len(tables) > 0 {
			text := strings.ReplaceAll(tables.Render(version), "{{", `{{"{{"}}`)
			text = regexp.MustCompile(`(?m)^SystemdCgroup = \w+$`).ReplaceAllString(text, "SystemdCgroup = {{ .SystemdCgroup }}")
			file := resource.Text(path.Join(c.templateDir, name), resource.Private, `{{ template "base" . }}`+"\n"+text)
			file.Secret, file.PrivateDir = tables.Secret(), path.Dir(path.Dir(c.templateDir))
			d.Files = append(d.Files, file)
		}
	}
	if len(options) > 0 {
		d.Files = append(d.Files, resource.YAML(path.Join(c.optionsDir, ownRuntimeYAML), resource.Public, options))
	}
	return d
}

// RegistriesFile is the one file from which k3s or RKE2 makes containerd's hosts.toml files, as it starts.
type RegistriesFile struct{ program, Path string }

// Refusal returns why the file cannot express a registry, or nil.
func (f RegistriesFile) Refusal(registry criconfig.Registry) *diag.Problem {
	switch {
	case registry.NoFallback:
		return new(diag.Newf(diag.Failure, "not-carried", registry.Place, "%s cannot turn the fallback off for one registry, such as %s", f.program, registry.Name).
			Fixf("Remove fallback, and set disable-default-registry-endpoint in the config.yaml of %s.", f.program))
	case registry.Name == criconfig.AnyRegistry && len(registry.Mirrors) == 0:
		return new(diag.Newf(diag.Failure, "not-carried", registry.Place, "%s takes only mirrors for every registry at once", f.program).
			Fixf("Give each registry an entry of its own, or put the CA under trustedCAs."))
	case slices.ContainsFunc(registry.Endpoints(), func(e criconfig.Endpoint) bool { return len(e.CAs) > 1 }):
		return new(diag.Newf(diag.Failure, "not-carried", registry.Place, "%s takes one CA file for a host, and a mirror of %s has two", f.program, registry.Name).
			Fixf("Give the CA in one entry only."))
	}
	return nil
}

// File returns the file for these registries.
func (f RegistriesFile) File(registries []criconfig.Registry) resource.File {
	type (
		mirror struct{ Endpoint []string }
		access struct {
			Auth struct{ Username, Password yamltree.Quoted } `yaml:",omitempty"`
			TLS  struct {
				CA         string `yaml:"ca_file,omitempty"`
				Cert       string `yaml:"cert_file,omitempty"`
				Key        string `yaml:"key_file,omitempty"`
				SkipVerify bool   `yaml:"insecure_skip_verify,omitempty"`
			} `yaml:",omitempty"`
		}
	)
	doc := struct {
		Mirrors map[string]mirror `yaml:",omitempty"`
		Configs map[string]access `yaml:",omitempty"`
	}{map[string]mirror{}, map[string]access{}}
	hasPassword := false
	for _, registry := range registries {
		for i, e := range registry.Endpoints() {
			if i < len(registry.Mirrors) || strings.HasPrefix(e.URL, "http:") {
				// It takes any path for the API's own.
				if !e.WholePath && !strings.HasSuffix(e.URL, e.Host()) {
					e.URL += "/v2"
				}
				doc.Mirrors[registry.Name] = mirror{append(doc.Mirrors[registry.Name].Endpoint, e.URL)}
			}
			var a access
			a.Auth.Username, a.Auth.Password = yamltree.Quoted(e.Username), yamltree.Quoted(e.Password)
			a.TLS.CA, a.TLS.Cert, a.TLS.Key, a.TLS.SkipVerify = strings.Join(e.CAs, ""), e.Cert, e.Key, e.SkipVerify
			if hasPassword = hasPassword || e.Password != ""; a != (access{}) {
				doc.Configs[e.Host()] = a
			}
		}
	}
	file := resource.YAML(f.Path, resource.Private, doc)
	file.Secret = hasPassword
	return file
}
