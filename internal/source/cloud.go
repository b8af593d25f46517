package source

import "github.com/nodeboot/nodeboot/internal/rootfs"

// GCE is a cloud that Cloud can name, though it is no source.
const GCE = "gce"

// Cloud names the cloud that the firmware shows: OpenStack, GCE or EC2, or "" for any other machine.
func Cloud(root rootfs.Root) string {
	switch {
	case isOpenStack(root):
		return OpenStack
	case root.Value(dmi+"product_name") == "Google Compute Engine":
		return GCE
	case !isOtherCloud(root) && isEC2(root):
		return EC2
	}
	return ""
}
