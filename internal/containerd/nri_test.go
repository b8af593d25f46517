package containerd_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/internal/containerd"
	fake "github.com/nodeboot/nodeboot/internal/containerd/containerdtest"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

const (
	key      = "ulimits.nri.containerd.io/container.main"
	newerKey = "ulimits.noderesource.dev/container.main"
	asked    = "- {type: RLIMIT_NOFILE, soft: 4096, hard: 8192}"
)

var adjuster = fake.Process{Command: "10-ulimit-adjus"}

func annotatedPod(annotations map[string]string, pins ...rlimit.Limit) fake.Pod {
	p := pod("db", fake.Process{})
	p.Annotations, p.Containers[0].Pins = annotations, pins
	return p
}

func TestAnAnnotationCountsOnlyIfItWorks(t *testing.T) {
	granted := []rlimit.Limit{nofile(4096, 8192)}
	for _, row := range []struct {
		name               string
		annotations        map[string]string
		pins               []rlimit.Limit
		noAdjuster         bool
		annotated, ignored bool
	}{
		{name: "in effect", annotations: map[string]string{key: asked}, pins: granted, annotated: true},
		{name: "short type", annotations: map[string]string{key: `[{"type": "nofile", "soft": 4096, "hard": 8192}]`}, pins: granted, annotated: true},
		{name: "the newer key wins", annotations: map[string]string{key: "[]", newerKey: asked}, pins: granted, annotated: true},
		{name: "no effect", annotations: map[string]string{key: asked}, ignored: true},
		{name: "a base spec won", annotations: map[string]string{key: asked}, pins: []rlimit.Limit{rlimit.High()}, ignored: true},
		{name: "a base spec matches, with no plugin", annotations: map[string]string{key: asked}, pins: granted, noAdjuster: true, ignored: true},
		{name: "malformed", annotations: map[string]string{key: "nofile=4096"}, pins: granted, ignored: true},
		{name: "another resource", annotations: map[string]string{key: "- {type: memlock, soft: 1, hard: 1}"}, pins: granted},
		{name: "another container", annotations: map[string]string{key + "2": asked}, pins: granted},
	} {
		node := fake.New(t)
		node.AddPod(annotatedPod(row.annotations, row.pins...))
		if !row.noAdjuster {
			node.AddProcess(adjuster)
		}
		c := list(t, node)[0]
		assert.Equal(t, row.annotated, c.Annotated, row.name)
		assert.Equal(t, row.ignored, c.Ignored, row.name)
	}
}

func TestTheSuggestedAnnotationIsReadBack(t *testing.T) {
	node, random := fake.New(t), rand.New(rand.NewPCG(1, 2))
	node.AddProcess(adjuster)
	for i := range 20 {
		limit := nofile(rlimit.Amount(random.Uint64()>>(3*i)), rlimit.Infinity>>(3*i))
		key, value := containerd.Container{Name: "main"}.Annotation(limit)
		p := annotatedPod(map[string]string{key: value}, limit)
		p.Name = limit.String()
		node.AddPod(p)
	}
	containers := list(t, node)
	assert.Len(t, containers, 20)
	for _, c := range containers {
		assert.True(t, c.Annotated, c.Pod)
	}
}

// Anyone who can create a pod chooses this text, and must not be able to stop an apply with it.
func FuzzAnnotation(f *testing.F) {
	for _, seed := range []string{asked, "", "- null", "- {soft: -1}", "&a [*a]", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		node := fake.New(t)
		node.AddProcess(adjuster)
		node.AddPod(annotatedPod(map[string]string{key: text}))
		assert.False(t, list(t, node)[0].Annotated, "its spec has no limit")
	})
}

func TestNRIState(t *testing.T) {
	listens := func(n *fake.Node) {
		n.Write("/proc/1/net/unix", "0000000000000000: 00000002 00000000 00010000 0001 01 17 /var/run/nri/nri.sock\n")
	}
	daemonSet := func(n *fake.Node) {
		p := pod("nri", fake.Process{Command: "plugin"})
		p.Containers[0].Image = "registry.example/nri/plugins/ulimit-adjuster:v0.10.0"
		n.AddPod(p)
	}
	for _, row := range []struct {
		version string
		setUp   func(*fake.Node)
		want    containerd.NRI
	}{
		{"1.6.20~ds1", func(*fake.Node) {}, containerd.NRIUnsupported},
		{"v1.7.6", listens, containerd.NRIUnsupported},
		{"v1.7.11-k3s2", func(n *fake.Node) { n.Write("/var/run/nri/nri.sock", "") }, containerd.NRIOff},
		{"v2.1.4", listens, containerd.NRINoAdjuster},
		{"", listens, containerd.NRINoAdjuster},
		{"v2.1.4", daemonSet, containerd.NRIReady},
		{"v2.1.4", func(n *fake.Node) { n.AddProcess(adjuster) }, containerd.NRIReady},
	} {
		node := fake.New(t)
		node.Version = row.version
		row.setUp(node)
		assert.Equal(t, row.want, survey(t, node).NRI, row.version)
	}
}
