package agent

import (
	"context"
	"slices"
	"time"

	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/source"
)

// metadataFor names what the settings take from the cloud's metadata.
func metadataFor(settings config.Settings) (names []string) {
	for _, s := range settings {
		if value, ok := s.Value.(concern.NeedsMetadata); ok {
			names = append(names, value.Metadata()...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// machine returns nil for an image. It leaves out metadata that came with a copy of another machine's disk.
func (s *survey) machine(settings config.Settings) *concern.Machine {
	if s.Bus == nil && !s.Instance {
		return nil
	}
	machine := &concern.Machine{Addresses: s.Addresses}
	if r := s.Root.Reader(); s.instance != nil && len(metadataFor(settings)) > 0 && (s.instance.Machine == source.MachineID(r) || r.Err() != nil) {
		machine.Metadata = s.instance.Metadata
	}
	return machine
}

// fetchMetadata stores the values that the settings use, and no others. In an outage, the instance keeps those that it has.
func (s *survey) fetchMetadata(ctx context.Context, from source.Options, patience time.Duration) diag.Report {
	if from.Metadata = metadataFor(s.in.Settings); len(from.Metadata) == 0 {
		s.instance.Metadata = nil
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(patience, 30*time.Second))
	defer cancel()
	fetched, err := source.Fetch(ctx, from)
	answered := err == nil && (!fetched.Unconfirmed || s.instance.ID == "")
	values, complete := map[string]string{}, true
	for _, name := range from.Metadata {
		if value := fetched.Metadata[name]; value != "" || answered {
			values[name] = value
		} else if earlier, known := s.instance.Metadata[name]; known {
			values[name] = earlier
		}
		complete = complete && values[name] != ""
	}
	s.instance.Metadata, s.in.Machine.Metadata = values, values
	if err == nil {
		return nil
	}
	problems := diag.Report{problemOf(err)}
	if complete {
		return problems.AtMost(diag.Warning)
	}
	return problems
}
