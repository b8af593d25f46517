package registries

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// theirTLS returns the host's own TLS settings for a server. They are in the old table, or else in files named as Docker
// has them, which containerd reads only from a directory that has no hosts.toml.
func theirTLS(r *rootfs.Reader, c criconfig.Config, host string) criconfig.Access {
	access := legacyTLS(c, host)
	for _, root := range filepath.SplitList(c.Text(criconfig.HostsDir)) {
		dir := path.Join(root, strings.Replace(host, dockerHub, "docker.io", 1))
		access.CAs = append(access.CAs, r.Glob(dir+"/*.crt")...)
		for _, cert := range r.Glob(dir + "/*.cert") {
			if key := strings.TrimSuffix(cert, ".cert") + ".key"; access.Cert == "" && r.Exists(key) {
				access.Cert, access.Key = cert, key
			}
		}
	}
	return access
}

func legacyTLS(c criconfig.Config, host string) (a criconfig.Access) {
	tls := criconfig.Registries.At("configs", host, "tls")
	if ca := c.Text(tls.At("ca_file")); ca != "" {
		a.CAs = []string{ca}
	}
	a.Cert, a.Key, a.SkipVerify = c.Text(tls.At("cert_file")), c.Text(tls.At("key_file")), c.Is(tls.At("insecure_skip_verify"))
	return a
}

// legacy returns the registries of the tables that containerd cannot have beside config_path, and those tables.
func legacy(c criconfig.Config) (registries []criconfig.Registry, tables []criconfig.Key) {
	mirrors, configs := criconfig.Registries.At("mirrors"), criconfig.Registries.At("configs")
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
		registry := criconfig.Registry{Name: name, Server: server(name, false, criconfig.Access{})}
		registry.Server.Access = legacyTLS(c, registry.Server.Host())
		// There, "*" also serves a registry that has only a tls table.
		if _, own := c[list]; !own {
			list = mirrors.At(criconfig.AnyRegistry, "endpoint")
		}
		registry.Place = c[list].Place
		for _, mirror := range c.List(list) {
			endpoint := criconfig.Endpoint{URL: legacyURL(mirror)}
			endpoint.Access, endpoint.WholePath = legacyTLS(c, endpoint.Host()), !strings.HasSuffix(endpoint.URL, endpoint.Host())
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

// hidden returns the host's directories in the rest of config_path that containerd would no longer reach. It takes the first that fits.
func hidden(r *rootfs.Reader, dirs []string, registry criconfig.Registry) (found []string) {
	for _, dir := range dirs[1:] {
		for _, entry := range r.List(dir) {
			theirs := path.Join(dir, entry.Name())
			if entry.Name() == registry.Dir() && r.Exists(path.Join(theirs, criconfig.HostsFile)) ||
				registry.Name == criconfig.AnyRegistry && entry.IsDir() && !r.Exists(path.Join(dirs[0], entry.Name())) {
				found = append(found, theirs)
			}
		}
	}
	return found
}
