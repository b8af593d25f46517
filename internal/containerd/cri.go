package containerd

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// ServesKubelet reports whether a kubelet that started now would get an answer. Before 1.6.22, containerd
// tells systemd that it is ready while it is still recovering its pods, and a kubelet exits on that.
func ServesKubelet(ctx context.Context, root rootfs.Root, socket string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	daemon, err := connect(ctx, root, socket)
	if err != nil {
		return false
	}
	defer func() { _ = daemon.Close() }()
	// Only the status matters, so empty messages do, and spare the binary the CRI's types.
	err = daemon.Conn().(grpc.ClientConnInterface).Invoke(ctx, "/runtime.v1.RuntimeService/Version", &emptypb.Empty{}, &emptypb.Empty{})
	return err == nil || status.Code(err) == codes.Unimplemented // with no such service, there is nothing to wait for
}
