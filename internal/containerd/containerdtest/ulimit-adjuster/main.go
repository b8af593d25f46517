// Command ulimit-adjuster stands in for NRI's plugin of that name, which no distribution packages.
// It lets guest tests see what a real containerd does with an adjusted limit.
package main

import (
	"context"
	"log"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
	"go.yaml.in/yaml/v3"
)

type adjuster struct{}

var _ stub.CreateContainerInterface = adjuster{}

func (adjuster) CreateContainer(_ context.Context, pod *api.PodSandbox, c *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	var adjustment api.ContainerAdjustment
	err := yaml.Unmarshal([]byte(pod.Annotations["ulimits.nri.containerd.io/container."+c.Name]), &adjustment.Rlimits)
	return &adjustment, nil, err
}

func main() {
	plugin, err := stub.New(adjuster{})
	if err == nil {
		err = plugin.Run(context.Background())
	}
	log.Fatal(err)
}
