package state

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/sysctl"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Path is the file that holds State.
const Path = Dir + "/state.json"

// State is what nodeboot has done to a tree, as far as the tree itself cannot tell.
type State struct {
	Versioned
	// Files are the files that nodeboot owns, so that it finds them after the host's layout has changed.
	Files []string `json:"files,omitempty"`
	// Dirs are the directories that nodeboot made.
	Dirs []string `json:"dirs,omitempty"`
	// PackagedNoFile is the limit that the runtime's packaged unit last had. It outlives an upgrade that drops the line.
	PackagedNoFile *rlimit.Limit `json:"packagedNofile,omitempty"`
	// Specs holds the entries that nodeboot changed in base runtime specs, by path.
	Specs map[string]map[rlimit.Resource]Original `json:"specs,omitempty"`
	// Handovers are what the host's generated files hold of nodeboot's, and then what they will hold.
	Handovers []Handover `json:"handovers,omitempty"`
	// Sysctls holds the live values that nodeboot changed.
	Sysctls map[sysctl.Name]Original `json:"sysctls,omitempty"`
	// Runs says, by unit, what is known of the run that was going when the unit's files changed.
	Runs map[string]Run `json:"runs,omitempty"`
	// Applied holds each configuration file's documents as they were last applied, by path.
	Applied map[string][]userdata.Document `json:"applied,omitempty"`
	// Undone holds a digest of each configuration file that was new in a change which had to be undone, by path.
	Undone map[string]string `json:"undone,omitempty"`
	// Reverted tells a hook that revert had to leave in place to do nothing.
	Reverted bool `json:"reverted,omitempty"`
}

// NoteUndone marks each of the tried files that differs from the one that was last applied.
func (s *State) NoteUndone(tried map[string][]userdata.Document) {
	s.Undone = map[string]string{}
	for path, docs := range tried {
		if digest(docs) != digest(s.Applied[path]) {
			s.Undone[path] = digest(docs)
		}
	}
}

// WasUndone reports whether a file still holds what NoteUndone marked.
func (s *State) WasUndone(path string, docs []userdata.Document) bool {
	marked, ok := s.Undone[path]
	return ok && marked == digest(docs)
}

func digest(docs []userdata.Document) string {
	return fmt.Sprintf("%x", sha256.Sum256(userdata.Join(docs)))
}

// NoteRuns records what is known of these units' present runs.
func (s *State) NoteRuns(runs map[string]Run) {
	if s.Runs == nil {
		s.Runs = map[string]Run{}
	}
	maps.Copy(s.Runs, runs)
}

// Original is a value of someone else's, and what nodeboot put in its place.
type Original struct {
	Was   string `json:"was"`
	Wrote string `json:"wrote"`
}

// Run describes one run of a unit. It says nothing about a later run, so no restart has to clear it.
type Run struct {
	Started time.Time `json:"started"`
	// Owed means that the run needs a restart. Otherwise the change made no difference to it.
	Owed bool `json:"owed,omitempty"`
}
