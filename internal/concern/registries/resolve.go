package registries

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// dockerHub is the host that serves docker.io.
const dockerHub = "registry-1.docker.io"

// The files beside a hosts.toml that hold what a document gives as text.
const (
	caFile   = "nodeboot-ca.pem"
	certFile = "nodeboot-cert.pem"
	keyFile  = "nodeboot-key.pem"
)

// resolver turns entries into registries whose certificates are files.
type resolver struct {
	root     rootfs.Root
	dir      string // that holds a directory for each registry
	files    []resource.File
	problems diag.Report
}

// resolve gives each mirror the access of its own entry. One that has none shares the registry's, except for its
// credentials: those go to a mirror only where the registry itself is never asked.
func (r *resolver) resolve(settings config.Settings) (registries []criconfig.Registry) {
	access, lent := map[string]criconfig.Access{}, map[string]criconfig.Access{}
	for _, s := range settings {
		access[strings.TrimPrefix(s.Key, prefix)] = r.access(s)
	}
	for _, s := range settings {
		e, name := s.Value.(entry), strings.TrimPrefix(s.Key, prefix)
		registry := criconfig.Registry{Name: name, NoFallback: e.NoFallback, Place: s.Origin, Server: server(name, e.PlainHTTP, access[name])}
		for _, mirror := range e.Mirrors {
			endpoint := criconfig.Endpoint{URL: mirror, WholePath: slices.Contains(strings.Split(mirror, "/")[3:], "v2")}
			own, hasEntry := access[endpoint.Host()]
			if endpoint.Access = own; !hasEntry {
				if endpoint.Access = access[name]; !e.NoFallback {
					endpoint.Username, endpoint.Password = "", ""
				}
				// containerd has one password for a host, and k3s one set of TLS settings.
				if first, shared := lent[endpoint.Host()]; shared && differ(first, endpoint.Access) {
					r.problems.Add(diag.Newf(diag.Failure, "shared-mirror", s.Origin, "%s: another registry has the mirror %s too, with other credentials or TLS settings", s.Key, endpoint.Host()).
						Fixf("Move those to one entry for %s.", endpoint.Host()))
					endpoint.Access = first
				}
				lent[endpoint.Host()] = endpoint.Access
			} else if len(own.CAs) == 0 {
				endpoint.CAs = access[name].CAs
			}
			registry.Mirrors = append(registry.Mirrors, endpoint)
		}
		registries = append(registries, registry)
	}
	return registries
}

func differ(a, b criconfig.Access) bool {
	return a.Username != b.Username || a.Password != b.Password || a.SkipVerify != b.SkipVerify
}

func server(name string, plainHTTP bool, access criconfig.Access) criconfig.Endpoint {
	switch {
	case name == criconfig.AnyRegistry:
		return criconfig.Endpoint{}
	case plainHTTP:
		return criconfig.Endpoint{URL: "http://" + name, Access: access}
	case name == "docker.io":
		name = dockerHub
	}
	return criconfig.Endpoint{URL: "https://" + name, Access: access}
}

// access leaves out what depends on a file that cannot be read. The mirrors stay, so that an air-gapped node asks no one else.
func (r *resolver) access(s config.Setting) criconfig.Access {
	e, dir := s.Value.(entry), path.Join(r.dir, criconfig.Registry{Name: strings.TrimPrefix(s.Key, prefix)}.Dir())
	read := func(file string) (string, bool) {
		reader := r.root.Reader()
		data, found := reader.Bytes(file)
		if r.problems.Add(reader.Problems()...); reader.Err() == nil && len(bytes.TrimSpace(data)) == 0 {
			r.problems.Add(diag.Newf(diag.Failure, "missing-file", s.Origin, "%s: %s is missing or empty", s.Key, file).Fixf("Put the file there before nodeboot runs."))
			return "", false
		}
		return string(data), found
	}
	asFile := func(text, name string, mode fs.FileMode) string {
		if path.IsAbs(text) {
			if _, ok := read(text); ok {
				return text
			}
		} else if text != "" {
			file := resource.Text(path.Join(dir, name), mode, text)
			file.Secret = mode == resource.Private
			r.files = append(r.files, file)
			return file.Path
		}
		return ""
	}
	access := criconfig.Access{SkipVerify: e.SkipVerify, Username: e.Username, Password: e.Password}
	if ca := asFile(e.CA, caFile, resource.Public); ca != "" {
		access.CAs = []string{ca}
	}
	if cert, key := asFile(e.Cert, certFile, resource.Public), asFile(e.Key, keyFile, resource.Private); cert != "" && key != "" {
		access.Cert, access.Key = cert, key
	}
	if e.PasswordFile != "" {
		text, ok := read(e.PasswordFile)
		if access.Password = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"); !ok {
			access.Username = ""
		}
	}
	return access
}

// legacy returns the registries of the tables that containerd cannot have beside config_path, and those tables.
func legacy(c criconfig.Config) (registries []criconfig.Registry, tables []criconfig.Key) {
	mirrors, configs := criconfig.Registries.At("mirrors"), criconfig.Registries.At("configs")
	access := func(host string) (a criconfig.Access) {
		tls := configs.At(host, "tls")
		if ca := c.Text(tls.At("ca_file")); ca != "" {
			a.CAs = []string{ca}
		}
		a.Cert, a.Key, a.SkipVerify = c.Text(tls.At("cert_file")), c.Text(tls.At("key_file")), c.Is(tls.At("insecure_skip_verify"))
		return a
	}
	names := c.Names(mirrors)
	if len(names) > 0 {
		tables = append(tables, mirrors)
	}
	for _, host := range c.Names(configs) {
		if len(c.Names(configs.At(host, "tls"))) > 0 {
			names, tables = append(names, strings.Replace(host, dockerHub, "docker.io", 1)), append(tables, configs.At(host, "tls"))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		list := mirrors.At(name, "endpoint")
		registry := criconfig.Registry{Name: name, Server: server(name, false, criconfig.Access{}), Place: c[list].Place}
		registry.Server.Access = access(registry.Server.Host())
		// There, "*" also serves a registry that has only a tls table.
		if _, own := c[list]; !own {
			list = mirrors.At(criconfig.AnyRegistry, "endpoint")
		}
		for _, mirror := range c.List(list) {
			endpoint := criconfig.Endpoint{URL: legacyURL(mirror)}
			endpoint.Access, endpoint.WholePath = access(endpoint.Host()), !strings.HasSuffix(endpoint.URL, endpoint.Host())
			if !slices.ContainsFunc(registry.Mirrors, func(other criconfig.Endpoint) bool { return other.URL == endpoint.URL }) {
				registry.Mirrors = append(registry.Mirrors, endpoint)
			}
		}
		if name == criconfig.AnyRegistry || isHost(name) {
			registries = append(registries, registry)
		}
	}
	return registries, tables
}

// legacyURL reads an endpoint as the old table does: loopback speaks HTTP unless it says otherwise, and a user is ignored.
func legacyURL(endpoint string) string {
	scheme, rest, hasScheme := strings.Cut(endpoint, "://")
	if !hasScheme {
		scheme, rest = "https", endpoint
	}
	authority, _, _ := strings.Cut(rest, "/")
	rest = rest[strings.LastIndex(authority, "@")+1:]
	if !hasScheme && regexp.MustCompile(`^(localhost|127\.0\.0\.1|\[::1\])(:|/|$)`).MatchString(rest) {
		scheme = "http"
	}
	return scheme + "://" + strings.TrimRight(rest, "/")
}
