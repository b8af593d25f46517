package source

import (
	"context"
	"time"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// detect chooses a source from local evidence alone.
func detect(ctx context.Context, o Options) string {
	run := lastCloudInit(o.Root)
	if run.found() && o.Root.Exists(cloudInitCopy) {
		return CloudInit
	}
	awaitUdev(ctx, o.Root)
	switch direct := directSource(o.Root); {
	case direct != "":
		return direct
	case run.found(), run.ran && (isOtherCloud(o.Root) || o.Root.Exists(cloudInitCopy)):
		return CloudInit // which tells an outage from a host that has no user-data
	case isOtherCloud(o.Root):
		o.progress("on this cloud only cloud-init can fetch user-data, and it did not run")
	case o.Endpoint != "":
		o.progress("this host shows no sign of a cloud, so the metadata endpoint is unused; name a source to use it")
	}
	return None
}

// directSource returns the source that the host shows a sign of and that needs no cloud-init, or "".
func directSource(root rootfs.Root) string {
	switch {
	case noCloud().isPresent(root):
		return NoCloud
	case configDrive().isPresent(root):
		return ConfigDrive
	case isOpenStack(root):
		return OpenStack
	case !isOtherCloud(root) && isEC2(root): // last, since 1 random UUID in 2048 passes for EC2's
		return EC2
	}
	return ""
}

// awaitUdev lets udev label the drives that the kernel has found. Its queue file goes when it is idle.
func awaitUdev(ctx context.Context, root rootfs.Root) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for root.IsHost() && root.Exists("/run/udev/queue") && ctx.Err() == nil {
		time.Sleep(firstPause)
	}
}
