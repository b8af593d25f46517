package source

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

const (
	dmi            = "/sys/class/dmi/id/"
	hypervisorUUID = "/sys/hypervisor/uuid"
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

func isOpenStack(root rootfs.Root) bool {
	products := []string{"OpenStack Nova", "OpenStack Compute"}
	tags := append([]string{"OpenTelekomCloud", "SAP CCloud VM", "HUAWEICLOUD", "Samsung Cloud Platform"}, products...)
	return slices.Contains(products, root.Value(dmi+"product_name")) || slices.Contains(tags, root.Value(dmi+"chassis_asset_tag"))
}

func isEC2(root rootfs.Root) bool {
	group, _, _ := strings.Cut(strings.ToLower(root.Value(dmi+"product_uuid")), "-")
	byteSwapped := len(group) == 8 && group[4] == '2' && strings.HasSuffix(group, "ec")
	return strings.HasPrefix(group, "ec2") || byteSwapped ||
		strings.HasPrefix(root.Value(hypervisorUUID), "ec2") || root.Value(dmi+"sys_vendor") == "Amazon EC2"
}

// isOtherCloud recognises GCE, Azure and Hetzner.
func isOtherCloud(root rootfs.Root) bool {
	return root.Value(dmi+"product_name") == "Google Compute Engine" ||
		strings.HasPrefix(root.Value(dmi+"product_serial"), "GoogleCloud-") ||
		root.Value(dmi+"chassis_asset_tag") == "7783-7084-3265-9085-8269-3286-77" ||
		root.Value(dmi+"sys_vendor") == "Hetzner"
}

// MachineID returns an identity that a copy of this machine's disk does not share, or "" if there is
// none. It needs no network, so it tells a clone from the same instance during an outage.
func MachineID(root rootfs.Root) string {
	// EC2 puts the instance id here, which outlasts a change of hardware. Others leave filler text.
	if tag := root.Value(dmi + "board_asset_tag"); strings.HasPrefix(tag, "i-") {
		return tag
	}
	const fillerUUID = "03000200-0400-0500-0006-000700080009" // on many boards whose maker set none
	for _, file := range []string{dmi + "product_uuid", hypervisorUUID} {
		uuid := strings.ToLower(root.Value(file))
		if len(uuid) == len(fillerUUID) && uuid != fillerUUID && strings.Trim(uuid, "0f-") != "" {
			return uuid
		}
	}
	return ""
}
