package state

import (
	"io/fs"
	"time"

	"github.com/nodeboot/nodeboot/internal/sysctl"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

const (
	// JournalPath exists while a change is under way. The next run that finds it rolls the change back.
	JournalPath = Dir + "/journal.json"
	// DeferredPath exists while a change is written but waits for its restarts.
	DeferredPath = Dir + "/deferred.json"
)

// Journal is what it takes to undo one change.
type Journal struct {
	Versioned
	Files   []JournalFile            `json:"files,omitempty"`
	Dirs    []string                 `json:"dirs,omitempty"` // made for the files, outermost first
	Sysctls map[sysctl.Name]Original `json:"sysctls,omitempty"`
	// Units holds the start of each affected unit's run before the change. Any other run may have seen the change.
	Units map[string]time.Time `json:"units,omitempty"`
}

// JournalFile is one replaced or removed file. Its old content is a hard link beside it.
type JournalFile struct {
	Path    string `json:"path"`
	Existed bool   `json:"existed"`
	// Wrote is the SHA-256 of what nodeboot put there, or "" for a removal. Other content is someone's later edit, and stays.
	Wrote string `json:"wrote,omitempty"`
}

// Deferred lets the run that does the restarts undo a change that an earlier run wrote.
type Deferred struct {
	Versioned
	Files   []DeferredFile                 `json:"files,omitempty"`
	Sysctls map[sysctl.Name]Original       `json:"sysctls,omitempty"`
	Applied map[string][]userdata.Document `json:"applied,omitempty"` // as State had it before the change
}

// DeferredFile holds its old content itself, since the wait can be long and later runs need the name beside it.
type DeferredFile struct {
	JournalFile
	Was  []byte      `json:"was,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
}
