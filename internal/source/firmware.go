package source

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

const (
	dmi            = "/sys/class/dmi/id/"
	hypervisorUUID = "/sys/hypervisor/uuid"
)

// GCE is a cloud that Cloud can name, though it is no source.
const GCE = "gce"

// Cloud names the cloud that the firmware shows: OpenStack, GCE or EC2, or "" for any other machine.
func Cloud(root rootfs.Root) string {
	switch {
	case isOpenStack(root):
		return OpenStack
	case isGCE(root):
		return GCE
	case !isOtherCloud(root) && isEC2(root):
		return EC2
	}
	return ""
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

func isGCE(root rootfs.Root) bool {
	return root.Value(dmi+"product_name") == "Google Compute Engine" || strings.HasPrefix(root.Value(dmi+"product_serial"), "GoogleCloud-")
}

// isOtherCloud recognises GCE, Azure and Hetzner.
func isOtherCloud(root rootfs.Root) bool {
	return isGCE(root) ||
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
