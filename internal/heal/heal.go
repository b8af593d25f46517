// Package heal finds the settings that make a kubelet or its runtime fail, by starting it without some of them.
package heal

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/kubelet"
)

// Trial starts the kubelet without these keys. It returns why the kubelet exited, or "" if it is up.
type Trial func(without []string) (reason string, err error)

// batches bounds the trials that go by no clue, so that a search ends within about a minute.
const batches = 5

// Search returns each key that the kubelet exits with, and the reason that it gave. There are none if it fails for reasons of its own.
//
// It withholds little at a time, since a kubelet that does start acts on what it has.
// A key is blamed only if the kubelet was seen to run without it, and then to exit with it again.
func Search(entries []kubelet.Entry, reason string, try Trial) (guilty map[string]string, err error) {
	others := kubelet.Dispensable(entries)
	queue := slices.AppendSeq(clues(entries, reason), slices.Chunk(others, len(others)/(batches+1)+1))
	queue = append(queue, others)

	var without []string
	seen := map[string]bool{Gist(reason): true}
	for tried := map[string]bool{"": true}; len(queue) > 0; {
		next := slices.Compact(slices.Sorted(slices.Values(kubelet.WithPartners(entries, slices.Concat(without, queue[0])))))
		if queue = queue[1:]; tried[strings.Join(next, " ")] {
			continue
		}
		tried[strings.Join(next, " ")] = true
		switch now, err := try(next); {
		case err != nil:
			return nil, err
		case now == "":
			n := narrowing{entries: entries, try: try, seen: seen, without: next, guilty: map[string]string{}}
			return n.guilty, n.giveBack(next)
		case Gist(now) != Gist(reason): // it got past one fault, to the next
			without, reason, seen[Gist(now)] = next, now, true
			queue = append(clues(entries, reason), queue...)
		}
	}
	return nil, nil
}

// Narrow is Search for a service that comes to no harm without any of the keys.
func Narrow(keys []string, reason string, try Trial) (guilty map[string]string, err error) {
	if now, err := try(keys); err != nil || now != "" {
		return nil, err
	}
	n := narrowing{try: try, seen: map[string]bool{Gist(reason): true}, without: keys, guilty: map[string]string{}}
	return n.guilty, n.giveBack(keys)
}

// clues returns what to try for the keys that a reason speaks of. It may do so by chance, so an indispensable one is tried alone.
func clues(entries []kubelet.Entry, reason string) [][]string {
	trials, dispensable := [][]string{nil}, kubelet.Dispensable(entries)
	for _, key := range kubelet.Named(entries, reason) {
		if slices.Contains(dispensable, key) {
			trials[0] = append(trials[0], key)
		} else {
			trials = append(trials, []string{key})
		}
	}
	return trials
}

// ErrOwnReasons means that the kubelet has begun to fail whatever its settings, so that no trial can tell anything.
var ErrOwnReasons = errors.New("the kubelet fails for reasons of its own")

// Gist is a reason without its times, addresses and other numbers, which differ from one run to the next.
func Gist(reason string) string {
	return regexp.MustCompile(`0x[0-9a-f]+|\d+`).ReplaceAllString(reason, "")
}

// narrowing gives back all that the kubelet can run with.
type narrowing struct {
	entries []kubelet.Entry
	try     Trial
	seen    map[string]bool // the gists of the exits before its first good start
	without []string        // the kubelet runs without these
	guilty  map[string]string
}

func (n *narrowing) giveBack(keys []string) error {
	rest := slices.DeleteFunc(slices.Clone(n.without), func(key string) bool { return slices.Contains(keys, key) })
	switch reason, err := n.try(rest); {
	case err != nil:
		return err
	case reason == "":
		n.without = rest
	case len(keys) == 1 || len(keys) == 2 && slices.Contains(kubelet.WithPartners(n.entries, keys[:1:1]), keys[1]):
		return n.blame(keys, rest, reason)
	default:
		if err := n.giveBack(keys[:len(keys)/2]); err != nil {
			return err
		}
		return n.giveBack(keys[len(keys)/2:])
	}
	return nil
}

// blame takes a reason that is new for chance, unless the kubelet starts once more without the keys and exits once more with them.
func (n *narrowing) blame(keys, rest []string, reason string) error {
	if !n.seen[Gist(reason)] {
		if control, err := n.try(n.without); err != nil || control != "" {
			return cmp.Or(err, ErrOwnReasons)
		}
		var err error
		if reason, err = n.try(rest); err != nil || reason == "" {
			n.without = rest
			return err
		}
	}
	for _, key := range keys {
		n.guilty[key] = reason
	}
	return nil
}
