package userdata

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// maxArchive is the most user-data that any cloud takes. An archive has to be parsed, and its
// syntax tree can be a hundred times its size.
const maxArchive = 256 << 10

var errArchive = errors.New("the cloud-config-archive is not a YAML list")

// archive reads cloud-init's alternative to MIME: a list of strings, or of {type, content, filename}.
func (u *unwrapper) archive(p part) {
	if !u.spend(p, len(p.body)) {
		return
	}
	if len(p.body) > maxArchive {
		u.add(diag.Newf(diag.Invalid, "userdata.limit", p.place(), "the cloud-config-archive is larger than the limit of %d KiB", maxArchive>>10).
			Fixf("Use MIME parts instead. `nodeboot pack` makes them."))
		return
	}
	var entries []yaml.Node
	if yaml.Unmarshal([]byte(p.body), &entries) != nil {
		u.damaged(p, p.body, errArchive)
		return
	}
	for i, node := range entries {
		var entry struct{ Type, Content, Filename string }
		if node.Decode(&entry.Content) != nil {
			_ = node.Decode(&entry) // cloud-init skips an entry of any other shape
		}
		// Aliases can repeat one content many times over.
		if !u.spend(p, len(entry.Type)+len(entry.Content)+len(entry.Filename)) {
			return
		}
		u.walk(p.child(i+1, header{contentType: entry.Type, disposition: attachment(entry.Filename)}, entry.Content))
	}
}
