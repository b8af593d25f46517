package registries

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/certs"
	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/criconfig"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/schema"
)

const prefix = "containerd.registries."

// entry is what a document says of one registry. A certificate or a key is its text, or else a path.
type entry struct {
	Mirrors                           []string
	NoFallback, PlainHTTP, SkipVerify bool
	Verify                            bool // skipVerify is false in so many words
	CA, Cert, Key                     string
	Username, Password, PasswordFile  string
}

func (e entry) String() string {
	words := slices.Clone(e.Mirrors)
	for _, option := range []struct {
		word string
		on   bool
	}{
		{"no fallback", e.NoFallback}, {"plain HTTP", e.PlainHTTP}, {"a CA", e.CA != ""}, {"a client certificate", e.Cert != ""},
		{"skipVerify", e.SkipVerify}, {"credentials", e.Username != ""},
	} {
		if option.on {
			words = append(words, option.word)
		}
	}
	return cmp.Or(strings.Join(words, ", "), "no mirror")
}

func keys(d *config.Decoder) config.Keys {
	registries := d.NamedInPart(func() schema.Schema { return entryType(new(entry)).Schema() }, readEntry).
		About(`Where images come from, by the registry in their names. "*" stands for every registry that is not named.`)
	return config.Keys{"containerd": d.Section(config.Keys{"registries": registries}).About("The container runtime.")}
}

func entryType(e *entry) config.Type {
	pem := func(into *string, read func(config.Field, string) string) config.Type {
		return config.Scalar(schema.Of("string"), func(f config.Field, text string) {
			if *into = text; !path.IsAbs(text) {
				*into = read(f, text)
			}
		})
	}
	return config.Mapping(config.Keys{
		"mirrors": config.List(config.Scalar(schema.Of("string"), func(f config.Field, text string) { e.Mirrors = append(e.Mirrors, readMirror(f, text)) })).
			About("The URLs to try first, in order."),
		"fallback":   config.Bool(func(_ config.Field, on bool) { e.NoFallback = !on }).About("false keeps containerd from ever asking the registry itself."),
		"plainHTTP":  config.Bool(func(_ config.Field, on bool) { e.PlainHTTP = on }).About("The registry itself speaks HTTP without TLS."),
		"skipVerify": config.Bool(func(_ config.Field, on bool) { e.SkipVerify, e.Verify = on, !on }).About("Speak TLS, but take any certificate."),
		"ca":         pem(&e.CA, config.Certificates).About("A CA to trust: its PEM text, or the path of a file on the node."),
		"clientCert": pem(&e.Cert, config.Certificates).About("A certificate to show: its PEM text, or a path."),
		"clientKey":  pem(&e.Key, readKey).About("The key of that certificate: its PEM text, or a path."),
		"auth": config.Mapping(config.Keys{
			"username":     config.String(&e.Username).About("The user's name."),
			"password":     config.Scalar(schema.Text(), func(f config.Field, _ string) { e.Password = strings.TrimRight(f.Value, "\r\n") }).About("The password or token."),
			"passwordFile": config.String(&e.PasswordFile).About("A file on the node that holds the password, in its place."),
		}).About("Credentials for every pull that brings none of its own."),
	})
}

func readKey(f config.Field, text string) string {
	key, err := certs.Key(text)
	if err != nil {
		f.Invalid("bad-key", err.Error(), "Paste the whole key below a |, or give the absolute path of its file.")
	}
	return key
}

// readMirror never quotes the URL, which may hold a password.
func readMirror(f config.Field, text string) string {
	if !strings.Contains(text, "://") {
		text = "https://" + text // as containerd has it
	}
	switch u, err := url.Parse(text); {
	case err == nil && u.User != nil:
		f.Invalid("bad-mirror", "containerd ignores a user in the URL", "Give the mirror's host an entry of its own, with auth.")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || !isHost(u.Host) || strings.ContainsAny(text, "?# "):
		f.Invalid("bad-mirror", "this is not the URL of a mirror", "Write it like https://mirror.example.com:5000, with a path if it needs one.")
	default:
		return strings.TrimRight(u.String(), "/")
	}
	return ""
}

func isHost(text string) bool {
	return regexp.MustCompile(`^([a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:\d+)?$`).MatchString(text)
}

// readEntry keeps the mirrors of an entry with a bad key, so that an air-gapped node asks no one else.
func readEntry(name string, f config.Field) config.Value {
	var e entry
	sound := f.Try(entryType(&e).Read)
	invalid := func(cause, fix string) {
		if sound { // or else this may only follow from the first error
			f.Invalid("bad-registry", cause, fix)
		}
		sound = false
	}
	given := slices.DeleteFunc(e.Mirrors, func(mirror string) bool { return mirror == "" })
	e.Mirrors = nil
	for _, mirror := range given {
		if slices.Contains(e.Mirrors, mirror) {
			invalid("a mirror is listed twice", "Keep one of the two.")
		} else {
			e.Mirrors = append(e.Mirrors, mirror)
		}
	}
	if cause, fix := e.fault(name); cause != "" {
		invalid(cause, fix)
		return nil
	}
	if name == criconfig.AnyRegistry && !e.NoFallback && (e.PlainHTTP || e.Username != "") {
		invalid("plainHTTP and auth cannot be for every registry", "Give them in an entry for the one host that needs them.")
		e.PlainHTTP, e.Username, e.Password, e.PasswordFile = false, "", "", ""
	}
	if cause, fix := e.clientFault(); cause != "" {
		invalid(cause, fix)
		e.Cert, e.Key = "", ""
	}
	if cause, fix := e.authFault(); cause != "" {
		invalid(cause, fix)
		e.Username, e.Password, e.PasswordFile = "", "", ""
	}
	if !sound && len(e.Mirrors) == 0 {
		return nil
	}
	if name != strings.ToLower(name) {
		f.Report(diag.Warning, "registry-case", "this is only for images that spell the registry with the same capitals", "Write "+strings.ToLower(name)+", unless they do.")
	}
	return e
}

// fault returns why no part of the entry is of use.
func (e entry) fault(name string) (cause, fix string) {
	switch {
	case name != criconfig.AnyRegistry && !isHost(name):
		return "this is not the name of a registry", `Write it as in an image's name, like docker.io or registry.example.com:5000, or write "*" for all.`
	case name == "index.docker.io" || name == dockerHub:
		return "containerd looks Docker Hub up as docker.io", "Write docker.io."
	case e.NoFallback && len(e.Mirrors) == 0:
		return "with no fallback and no mirror, no image could be pulled", "Add mirrors, or remove fallback."
	}
	return "", ""
}

func (e entry) clientFault() (cause, fix string) {
	if (e.Cert == "") != (e.Key == "") {
		return "a client certificate needs both clientCert and clientKey", "Give both."
	}
	if _, err := tls.X509KeyPair([]byte(e.Cert), []byte(e.Key)); err != nil && strings.HasPrefix(e.Cert, "-") && strings.HasPrefix(e.Key, "-") {
		return "clientKey is not the key of clientCert", "Give the key that the certificate was made for."
	}
	return "", ""
}

func (e entry) authFault() (cause, fix string) {
	switch {
	case (e.Username != "") != (e.Password != "" || e.PasswordFile != ""), e.Password != "" && e.PasswordFile != "":
		return "auth needs a username, and either password or passwordFile", "Give just those two."
	case e.PasswordFile != "" && !path.IsAbs(e.PasswordFile):
		return "passwordFile is not an absolute path", "Start it with a slash."
	}
	return "", ""
}

// entryFor returns the name of the entry that a server has, if it has one. A URL may spell the same server in several ways.
func entryFor(settings config.Settings, server criconfig.Endpoint) (name string, found bool) {
	plain := func(host string) string {
		if strings.HasPrefix(server.URL, "https:") {
			host = strings.TrimSuffix(host, ":443")
		}
		return strings.ToLower(host)
	}
	for _, s := range settings.Under(prefix) {
		if candidate := strings.TrimPrefix(s.Key, prefix); candidate == server.Host() || !found && plain(candidate) == plain(server.Host()) {
			name, found = candidate, true
		}
	}
	return name, found
}

// checkSettings points out credentials that may be meant for a mirror. They are never sent to a host that they were not given for.
func checkSettings(c *concern.Checker) {
	for _, s := range c.Settings.Under(prefix) {
		e := s.Value.(entry)
		for _, mirror := range e.Mirrors {
			server := criconfig.Endpoint{URL: mirror}
			if _, named := entryFor(c.Settings, server); !named && e.Username != "" && !e.NoFallback {
				c.Problems.Add(diag.Newf(diag.Warning, "whose-auth", s.Origin, "%s: auth goes to the registry itself, and not to its mirror %s", s.Key, server.Host()).
					Fixf("If it is the mirror's, move it to an entry for %s. If not, add \"%[1]s: {}\" to say so.", server.Host()))
			}
		}
	}
}
