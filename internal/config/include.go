package config

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// Include names documents that live elsewhere, pinned by the hash of their file.
type Include struct {
	URL    string
	SHA256 string // lower-case hex
	Place  diag.Place
}

// IsFile reports whether the include is read from the node's own disk.
func (i Include) IsFile() bool { return !strings.HasPrefix(i.URL, "https://") }

func (d *decoder) includes(f field) {
	if yamltree.IsNull(f.Node) {
		return
	}
	d.items(f, func(item field) {
		if item.Kind == yaml.ScalarNode {
			d.invalid(item, "missing-key", "an include needs both url and sha256", "Write it like {url: https://example.com/pool.yaml, sha256: HASH}.")
			return
		}
		include, before := Include{Place: item.place}, len(d.problems)
		d.record(item, handlers{
			"url":    func(f field) { include.URL = d.includeURL(f) },
			"sha256": func(f field) { include.SHA256 = d.includeHash(f) },
		})
		if len(d.problems) == before && (include.URL == "" || include.SHA256 == "") {
			d.invalid(item, "missing-key", "an include needs both url and sha256", "Pin the file with the hash that sha256sum prints for it.")
		}
		if len(d.problems) == before {
			d.doc.Includes = append(d.doc.Includes, include)
		}
	})
}

// includeURL never quotes the URL in a problem, since a signed one is a secret.
func (d *decoder) includeURL(f field) string {
	text, ok := d.text(f)
	if !ok {
		return ""
	}
	u, err := url.Parse(text)
	remote := err == nil && strings.HasPrefix(text, "https://") && u.Host != ""
	local := err == nil && (u.Scheme == "file" || u.Scheme == "") && u.Host == "" && strings.HasPrefix(u.Path, "/")
	if !remote && !local {
		d.invalid(f, "bad-include", "not an HTTPS URL or the absolute path of a file", "Write https://host/path, file:///path or /path.")
	}
	return text
}

func (d *decoder) includeHash(f field) string {
	text, ok := d.text(f)
	sum, err := hex.DecodeString(strings.TrimPrefix(text, "sha256:"))
	if ok && (err != nil || len(sum) != sha256.Size) {
		d.invalid(f, "bad-include", "not a SHA-256 hash", "Give the 64 hex digits that sha256sum prints.")
	}
	return hex.EncodeToString(sum)
}
