//go:build e2e && !e2e_all

package e2e

import "testing"

func TestFirstBoot(t *testing.T) {
	t.Parallel()
	firstBootStory(t)
}
