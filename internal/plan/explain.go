package plan

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/kubelet"
)

// DocumentKey returns the key under which Settings lists a key. Only the periods have two names.
func DocumentKey(key string) string {
	switch key {
	case config.FieldPrefix + kubelet.KeyGracePeriod:
		return "shutdown.gracePeriod"
	case config.FieldPrefix + kubelet.KeyCriticalPeriod:
		return "shutdown.criticalPodsGracePeriod"
	case config.FieldPrefix + kubelet.KeyPeriodsByPriority:
		return "shutdown.byPodPriority"
	}
	return key
}

// explainKubelet lists one kubelet setting, over nodeboot's lower layers and then the host's files.
func (p *planner) explainKubelet(r kubelet.Resolved) {
	if kubelet.IsPeriodKey(r.Key) && (r.Key == kubelet.KeyPeriodsByPriority) != (len(p.Goal.Periods.ByPriority) > 0) {
		return // of the pair and the list, only one says anything
	}
	s := config.FromKubelet(r.Entry)
	s.Shadows = p.lowerLayers(r.Entry)
	// A merged copy takes the place of the host's file, and so keeps no trace of what it overrides.
	if p.in.Wiring.MergedFile != "" && len(r.Shadows) == 0 {
		if theirs, ok := p.in.Wiring.Kubelet.Lookup(r.Key); ok && theirs.Place != r.Place {
			r.Shadows = []kubelet.Entry{theirs}
		}
	}
	for _, shadowed := range r.Shadows {
		s = s.Over(config.FromKubelet(shadowed))
	}
	s.Key = DocumentKey(s.Key)
	p.Settings = append(p.Settings, s)
}

func (p *planner) lowerLayers(e kubelet.Entry) []config.Shadow {
	if !kubelet.IsPeriodKey(e.Key) {
		_, s, _ := config.Get[config.Kubelet](p.in.Settings, config.FromKubelet(e).Key)
		return s.Shadows
	}
	// The layers hold the periods as one value. Show each one's share of this field.
	_, s, _ := config.Get[config.Shutdown](p.in.Settings, config.KeyPeriods)
	shadows := slices.Clone(s.Shadows)
	for i, shadow := range shadows {
		if lower, _ := shadow.Value.(config.Shutdown); lower.Mode == config.Exact {
			for _, field := range lower.Periods.Entries(kubelet.Newest, shadow.Origin) {
				if field.Key == e.Key {
					shadows[i].Value = config.Kubelet{Entry: field}
				}
			}
		}
	}
	return shadows
}
