package layout

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Kubeadm returns kubeadm's layout, which is wired like a plain one. kubeadm rewrites config.yaml at every join and upgrade,
// and prestart follows that.
func Kubeadm() Layout {
	layout := Plain()
	layout.Name = "kubeadm"
	layout.Recognise = func(r *rootfs.Reader) Use { return UsualIf(host.UnitPath(r, KubeletUnit) != "" && usesKubeadm(r)) }
	return layout
}

func usesKubeadm(r *rootfs.Reader) bool {
	return slices.ContainsFunc([]string{"/etc", "/usr/lib", "/lib"}, func(base string) bool {
		return r.Exists(base + "/systemd/system/" + KubeletUnit + ".d/10-kubeadm.conf")
	})
}

// Join is what the program that joined a node has written, as opposed to its administrators.
type Join struct {
	// Files holds patterns for the kubelet's files.
	Files []string
	// Mark names a file that is written along with the kubelet's main one, in the same directory.
	Mark string
}

// Join returns those of kubeadm and kOps, which may join a host of any layout, and the layout's own.
func (w Wiring) Join(r *rootfs.Reader) Join {
	const (
		kubeadmFlags = "kubeadm-flags.env"
		kopsFlags    = "/etc/sysconfig/kubelet"
	)
	files := append([]string{"/*/*/*/" + kubeadmFlags, "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"}, w.JoinFiles...)
	if strings.HasPrefix(r.Text(kopsFlags), "DAEMON_ARGS=") {
		files = append(files, kopsFlags, "/var/lib/kubelet/kubelet.conf")
	}
	return Join{Files: files, Mark: kubeadmFlags}
}

// kubeadmFields are those to which kubeadm gives a value by itself.
var kubeadmFields = []string{
	"authentication", "authorization", "cgroupDriver", "clusterDNS", "clusterDomain", "containerRuntimeEndpoint",
	"healthzBindAddress", "healthzPort", "resolvConf", "rotateCertificates", "staticPodPath",
}

// WritesUnasked reports whether kubeadm writes such an entry by itself. It writes a zero for many a field that is not set.
func (Join) WritesUnasked(e kubelet.Entry) bool {
	field := e.Path()[0]
	isBlank := slices.Contains([]kubelet.Value{`"0s"`, `""`, "{}"}, e.Value)
	isBlankLogging := field == "logging" && e.Value.String() == "0"
	return isBlank || isBlankLogging || slices.Contains(kubeadmFields, field)
}

// IsOutOfOrder reports whether a field stands where kubeadm, which sorts them, would not have put it.
func (j Join) IsOutOfOrder(e kubelet.Entry, file []kubelet.Entry) bool {
	field := e.Path()[0]
	return slices.ContainsFunc(file, func(other kubelet.Entry) bool {
		otherField := other.Path()[0]
		if otherField == field || !j.WritesUnasked(other) {
			return false
		}
		return (otherField < field) != (other.Place.Line < e.Place.Line)
	})
}
