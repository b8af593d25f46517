// Package concerns lists the kinds of setting that nodeboot has.
package concerns

import (
	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/concern/kernel"
	"github.com/nodeboot/nodeboot/internal/concern/kubeletconfig"
	"github.com/nodeboot/nodeboot/internal/concern/limits"
	"github.com/nodeboot/nodeboot/internal/concern/node"
	"github.com/nodeboot/nodeboot/internal/concern/prerequisites"
	"github.com/nodeboot/nodeboot/internal/concern/proxy"
	"github.com/nodeboot/nodeboot/internal/concern/registries"
	"github.com/nodeboot/nodeboot/internal/concern/runtimeconfig"
	"github.com/nodeboot/nodeboot/internal/concern/shutdown"
	"github.com/nodeboot/nodeboot/internal/concern/sysctls"
	"github.com/nodeboot/nodeboot/internal/concern/trust"
)

// All returns the concerns, each before those that it asks something of, or that must take effect before it.
func All() []concern.Concern {
	return []concern.Concern{
		prerequisites.Concern(),
		registries.Concern(),
		runtimeconfig.Concern(),
		limits.Concern(),
		kubeletconfig.Concern(),
		node.Concern(),
		shutdown.Concern(),
		sysctls.Concern(),
		kernel.HugePages(),
		kernel.Swap(),
		kernel.Modules(),
		proxy.Concern(),
		trust.Concern(),
	}
}
