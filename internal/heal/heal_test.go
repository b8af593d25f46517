package heal_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/heal"
	"github.com/nodeboot/nodeboot/internal/kubelet"
)

func entries(keys ...string) (list []kubelet.Entry) {
	for _, key := range keys {
		list = append(list, kubelet.Entry{Key: key, Value: "1"})
	}
	return list
}

// exitsWith is a kubelet that gives the reason of the first of these keys that it has.
func exitsWith(faults [][2]string, trials *[][]string) heal.Trial {
	return func(without []string) (string, error) {
		*trials = append(*trials, without)
		for _, fault := range faults {
			if !slices.Contains(without, fault[0]) {
				return fmt.Sprintf("at %d: %s", len(*trials), fault[1]), nil
			}
		}
		return "", nil
	}
}

func TestANamedKeyTakesTwoTrials(t *testing.T) {
	const reason = "[cpumanager] unable to determine reserved CPU resources for static policy"
	var trials [][]string
	guilty, err := heal.Search(entries("cpuManagerPolicy", "maxPods", "podPidsLimit"), "at 0: "+reason, exitsWith([][2]string{{"cpuManagerPolicy", reason}}, &trials))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"cpuManagerPolicy": "at 2: " + reason}, guilty)
	assert.Equal(t, [][]string{{"cpuManagerPolicy"}, {}}, trials)
}

func TestExactlyTheGuiltyAreFoundWithNoClue(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 1))
	for range 300 {
		var (
			keys, want []string
			faults     [][2]string
			trials     [][]string
		)
		for i := range 1 + random.IntN(20) {
			keys = append(keys, fmt.Sprintf("key%02d", i))
		}
		for _, i := range random.Perm(len(keys))[:min(len(keys), 1+random.IntN(3))] {
			want, faults = append(want, keys[i]), append(faults, [2]string{keys[i], []string{"broken", "bent"}[random.IntN(2)]})
		}
		guilty, err := heal.Search(entries(append(keys, "--node-labels", "registerWithTaints", "maxPods")...), "at 0: "+faults[0][1], exitsWith(faults, &trials))
		require.NoError(t, err)
		require.ElementsMatch(t, want, slices.Collect(maps.Keys(guilty)), "%v", faults)
		for _, key := range slices.Concat(trials...) {
			require.Contains(t, keys, key, "what makes the node's identity, or admits its pods, stays")
		}
		if len(want) == 1 {
			require.LessOrEqual(t, len(trials), 11)
		}
	}
}

func TestNothingIsBlamedForTheKubeletsOwnReasons(t *testing.T) {
	for lasts := range 8 { // trials, until the cause clears by itself
		trials := 0
		guilty, err := heal.Search(entries("a", "b", "c", "d"), "no runtime", func([]string) (string, error) {
			if trials++; trials <= lasts {
				return "no runtime", nil
			}
			return "", nil
		})
		require.NoError(t, err)
		assert.Empty(t, guilty, lasts)
	}
}

func TestNothingIsBlamedForAFailureThatBeginsDuringTheSearch(t *testing.T) {
	reasons := []string{"", "no config file", "no config file"}
	guilty, err := heal.Search(entries("a"), "no runtime", func([]string) (reason string, _ error) {
		reason, reasons = reasons[0], reasons[1:]
		return reason, nil
	})
	require.ErrorIs(t, err, heal.ErrOwnReasons)
	assert.Empty(t, guilty)
}

func TestLabelsThatAReasonSeemsToNameAreNotLeftOut(t *testing.T) {
	const reason = "open /etc/pki/gpu-workers.crt: no such file"
	var trials [][]string
	guilty, err := heal.Search([]kubelet.Entry{
		{Key: "--node-labels", Value: `"pool=gpu-workers"`}, {Key: "tlsCertFile", Value: `"/etc/pki/gpu-workers.crt"`}, {Key: "tlsPrivateKeyFile", Value: `"/k"`},
	}, reason, exitsWith([][2]string{{"tlsCertFile", reason}}, &trials))
	require.NoError(t, err)
	assert.Len(t, guilty, 2)
	assert.Equal(t, []string{"tlsCertFile", "tlsPrivateKeyFile"}, trials[0])
}
