package state

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Journal's name says how far its change has come.
const (
	// JournalPath is for a change under way. The next run that finds it rolls the change back.
	JournalPath = Dir + "/journal.json"
	// DonePath is for a change that is final, but whose side files are still to be deleted.
	DonePath = Dir + "/done.json"
	// DeferredPath is for a change that is written, but waits for the restarts that could prove it wrong.
	DeferredPath = Dir + "/deferred.json"
)

// Journal is what it takes to undo a change.
type Journal struct {
	Versioned
	Files  []JournalFile      `json:"files,omitempty"`
	Dirs   []string           `json:"dirs,omitempty"` // made for the files, outermost first
	Values map[Param]Original `json:"sysctls,omitempty"`
	// Vacated holds the directories that go once the change is final, if they are empty.
	Vacated []string `json:"vacated,omitempty"`
	// Units holds the start of each affected unit's run before the change. Any other run may have seen the change.
	Units map[string]time.Time `json:"units,omitempty"`
	// Applied is as State had it before a deferred change.
	Applied Documents `json:"applied,omitempty"`
}

// JournalFile is one replaced or removed file.
type JournalFile struct {
	Path    string `json:"path"`
	Existed bool   `json:"existed"`
	// Wrote is the Hash of what nodeboot put there, or "" for a removal. Other content is someone's later edit, and stays.
	Wrote string `json:"wrote,omitempty"`
	// Copy is the old file of a deferred change. Otherwise that is a hard link beside the new one.
	Copy
}

// Then returns the journal that undoes a later change along with j's. The older content is the one that is known to work.
func (j Journal) Then(later Journal) Journal {
	j.Files = slices.Clone(j.Files)
	for _, file := range later.Files {
		if i := slices.IndexFunc(j.Files, func(f JournalFile) bool { return f.Path == file.Path }); i >= 0 {
			if older := j.Files[i]; !file.Existed || file.Path == Path || older.Wrote == Hash(file.Was) {
				file.Existed, file.Copy = older.Existed, older.Copy
			}
			j.Files = slices.Delete(j.Files, i, i+1)
		}
		j.Files = append(j.Files, file)
	}
	values := map[Param]Original{}
	maps.Copy(values, j.Values)
	for name, value := range later.Values {
		values[name] = Original{Was: cmp.Or(j.Values[name], value).Was, Wrote: value.Wrote}
	}
	j.Values, j.Dirs = values, slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Dirs, later.Dirs))))
	return j
}
