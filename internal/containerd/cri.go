package containerd

import (
	"context"
	"encoding/json"
	"go/version"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// CRI is what a running daemon says of its CRI plugin.
type CRI struct {
	// Fault is why the plugin is not loaded, or "". The daemon runs on without it.
	Fault   string
	Version string // the daemon's, as "2.1.4"
	config  map[string]any
}

// Setting returns a value by its path inside the plugin's table in version 2. containerd 2 shows none of those about images.
func (c CRI) Setting(names ...string) (value any, shown bool) {
	value = c.config
	for _, name := range names {
		table, _ := value.(map[string]any)
		if value, shown = table[name]; !shown { // the daemon's own names are in camel case
			for key, inner := range table {
				if strings.EqualFold(key, strings.ReplaceAll(name, "_", "")) {
					value, shown = inner, true
				}
			}
		}
	}
	return value, shown
}

// AtLeast reports whether the daemon is that version or later.
func (c CRI) AtLeast(least string) bool { return version.Compare("go"+c.Version, "go"+least) >= 0 }

// AskCRI reads the few fields that it needs straight from the wire, which spares the binary the CRI's types.
func AskCRI(ctx context.Context, root rootfs.Root, socket string) (cri CRI, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	daemon, err := connect(ctx, root, socket)
	if err != nil {
		return cri, err
	}
	defer func() { _ = daemon.Close() }()
	ask := asker(ctx, daemon, &err)
	if cri.Fault = criFault(ask("/containerd.services.introspection.v1.Introspection/Plugins", &emptypb.Empty{})); err == nil && cri.Fault != "" {
		return cri, nil
	}
	cri.Version = regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(ask("/runtime.v1.RuntimeService/Version", &emptypb.Empty{}).text(3))
	if info := ask("/runtime.v1.RuntimeService/Status", wrapperspb.Bool(true)).pairs(2); err == nil { // true asks for these
		err = json.Unmarshal([]byte(info["config"]), &cri.config)
	}
	if err != nil {
		return CRI{}, unanswered(ctx, "CRI plugin", err)
	}
	return cri, nil
}

// criFault returns the error of the first part of the plugin that has one, since the later parts depend on it.
func criFault(plugins message) string {
	const kind, id, initError, errorText = 1, 2, 7, 2
	for _, plugin := range plugins.fields(1) {
		isServer := plugin.text(kind) == "io.containerd.grpc.v1" && plugin.text(id) == "cri"
		if failure := plugin.fields(initError); len(failure) > 0 && (isServer || plugin.text(kind) == "io.containerd.cri.v1") {
			return failure[0].text(errorText)
		} else if isServer {
			return ""
		}
	}
	return "it is disabled"
}
