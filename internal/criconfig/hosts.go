package criconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// AnyRegistry is the name that stands for every registry with no entry of its own.
const AnyRegistry = "*"

// Registry says where the images of one registry come from.
type Registry struct {
	Name    string
	Mirrors []Endpoint // in the order in which they are tried
	// Server is the registry itself, which is tried last. Its URL is empty for AnyRegistry.
	Server     Endpoint
	NoFallback bool // only the mirrors are tried
	Place      diag.Place
}

// Endpoint is one server, and how to talk to it.
type Endpoint struct {
	URL string
	// WholePath means that the URL's path is that of the registry's API, so that no "/v2" is added.
	WholePath bool
	Access
}

// Access is what it takes to be let in. The certificates and the key are paths.
type Access struct {
	CAs                []string
	Cert, Key          string
	SkipVerify         bool
	Username, Password string
}

// Host returns the endpoint's name and port.
func (e Endpoint) Host() string {
	_, rest, _ := strings.Cut(e.URL, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

// Endpoints returns those that a pull may use.
func (r Registry) Endpoints() []Endpoint {
	if r.NoFallback || r.Server.URL == "" {
		return r.Mirrors
	}
	return append(slices.Clip(r.Mirrors), r.Server)
}

// Dir returns the name of the registry's directory under config_path.
func (r Registry) Dir() string {
	if r.Name == AnyRegistry {
		return "_default"
	}
	return r.Name
}

// HostsFile is the name of the file in that directory.
const HostsFile = "hosts.toml"

type hostTable struct {
	Server       string     `toml:"server,omitempty"`
	Capabilities []string   `toml:"capabilities,omitempty"`
	CA           []string   `toml:"ca,omitempty"`
	Client       [][]string `toml:"client,omitempty"`
	SkipVerify   bool       `toml:"skip_verify,omitempty"`
	OverridePath bool       `toml:"override_path,omitempty"`
}

func (e Endpoint) table() hostTable {
	t := hostTable{CA: e.CAs, SkipVerify: e.SkipVerify, OverridePath: e.WholePath}
	if e.Cert != "" {
		t.Client = [][]string{{e.Cert, e.Key}}
	}
	return t
}

// Hosts returns the registry's hosts.toml. containerd always ends with its server, so with no fallback that is the last mirror.
func (r Registry) Hosts() string {
	mirrors, last := r.Mirrors, r.Server
	if r.NoFallback {
		mirrors, last = mirrors[:len(mirrors)-1], mirrors[len(mirrors)-1]
	}
	top := last.table()
	top.Server = last.URL
	text := marshal(top)
	for _, mirror := range mirrors {
		table := mirror.table()
		table.Capabilities = []string{"pull", "resolve"}
		text += fmt.Sprintf("\n[%s]\n%s", Key("host").At(mirror.URL), marshal(table))
	}
	if len(mirrors) == 0 {
		text += "\n[host]\n" // before 1.7.32, containerd ignores a file without this table
	}
	return text
}

// CheckHosts returns why containerd would pass over a hosts.toml and go to the real registry, or nil.
func CheckHosts(text string, needsHostTable bool) error {
	type table struct{ Capabilities []string }
	var file struct {
		Capabilities []string
		Host         map[string]table
	}
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		return fmt.Errorf("it does not parse: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	if needsHostTable && len(file.Host) == 0 && !strings.Contains(text, "[host") {
		return errors.New("it has no [host] table, which this containerd needs")
	}
	for _, t := range append(slices.Collect(maps.Values(file.Host)), table{file.Capabilities}) {
		for _, name := range t.Capabilities {
			if !slices.Contains([]string{"pull", "resolve", "push", "referrers"}, strings.ToLower(name)) {
				return fmt.Errorf("%q is not a capability", name)
			}
		}
	}
	return nil
}
