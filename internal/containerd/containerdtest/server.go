package containerdtest

import (
	"context"
	"net"
	"sync/atomic"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/services/version/v1"
	"github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Server holds what a Node's containerd answers.
type Server struct {
	Containers []*containers.Container
	Tasks      []*task.Process
	// AfterTasks, if set, runs after each listing of tasks, before the answer is sent.
	AfterTasks func(context.Context)
	Calls      atomic.Int64
}

func (n *Node) serve() {
	listener, err := net.Listen("unix", n.Dir+Socket)
	require.NoError(n.t, err)
	server := grpc.NewServer()
	version.RegisterVersionServer(server, versionService{node: n})
	tasks.RegisterTasksServer(server, taskService{node: n})
	containers.RegisterContainersServer(server, containerService{node: n})
	go func() { _ = server.Serve(listener) }()
	n.t.Cleanup(server.Stop)
}

type versionService struct {
	version.UnimplementedVersionServer
	node *Node
}

func (s versionService) Version(context.Context, *emptypb.Empty) (*version.VersionResponse, error) {
	s.node.Calls.Add(1)
	return &version.VersionResponse{Version: s.node.Version}, nil
}

type taskService struct {
	tasks.UnimplementedTasksServer
	node *Node
}

func (s taskService) List(ctx context.Context, _ *tasks.ListTasksRequest) (*tasks.ListTasksResponse, error) {
	s.node.Calls.Add(1)
	answer := &tasks.ListTasksResponse{}
	if namespace, _ := namespaces.Namespace(ctx); namespace == "k8s.io" {
		answer.Tasks = s.node.Tasks
	}
	if s.node.AfterTasks != nil {
		s.node.AfterTasks(ctx)
	}
	return answer, nil
}

type containerService struct {
	containers.UnimplementedContainersServer
	node *Node
}

func (s containerService) ListStream(_ *containers.ListContainersRequest, stream containers.Containers_ListStreamServer) error {
	s.node.Calls.Add(1)
	for _, c := range s.node.Containers {
		if err := stream.Send(&containers.ListContainerMessage{Container: c}); err != nil {
			return err
		}
	}
	return nil
}
