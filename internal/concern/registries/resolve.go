package registries

import (
	"bytes"
	"crypto/x509"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/certs"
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
	root rootfs.Root
	dir  string // that holds a directory for each registry
	// theirs returns the TLS settings that the host has for a server, which nodeboot's files would otherwise hide. It may be nil.
	theirs   func(host string) criconfig.Access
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
		if name != criconfig.AnyRegistry {
			r.inherit(&registry.Server, e)
		} else if len(e.Mirrors) == 0 {
			registry.Server.Access = access[name] // with mirrors, it is meant for those
		}
		for _, mirror := range e.Mirrors {
			endpoint := criconfig.Endpoint{URL: mirror, WholePath: slices.Contains(strings.Split(mirror, "/")[3:], "v2")}
			ownName, hasEntry := entryFor(settings, endpoint)
			own, decides := access[ownName], e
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
			} else if decides, _, _ = config.Get[entry](settings, prefix+ownName); len(own.CAs) == 0 {
				endpoint.CAs = access[name].CAs
			}
			r.inherit(&endpoint, decides)
			registry.Mirrors = append(registry.Mirrors, endpoint)
		}
		registries = append(registries, registry)
	}
	return registries
}

// inherit fills in from the host what an entry does not say.
func (r *resolver) inherit(server *criconfig.Endpoint, e entry) {
	if r.theirs == nil {
		return
	}
	theirs := r.theirs(server.Host())
	if len(server.CAs) == 0 {
		server.CAs = theirs.CAs
	}
	if server.Cert == "" {
		server.Cert, server.Key = theirs.Cert, theirs.Key
	}
	server.SkipVerify = server.SkipVerify || theirs.SkipVerify && !e.Verify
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
			if content, ok := read(text); ok && isPEM(content, name == keyFile) {
				return text
			} else if ok {
				r.problems.Add(diag.Newf(diag.Failure, "bad-certificate", s.Origin, "%s: %s is not the certificate or key that it is given as", s.Key, text).
					Fixf("containerd reads only the PEM form, which has a line that starts with -----BEGIN, and no passphrase."))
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

// isPEM allows a file that holds both a certificate and its key.
func isPEM(text string, isKey bool) bool {
	if isKey {
		_, err := certs.Key(text)
		return err == nil
	}
	return x509.NewCertPool().AppendCertsFromPEM([]byte(text))
}
