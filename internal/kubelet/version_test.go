package kubelet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]Version{
		"1.30":                         30,
		" v1.30.3+rke2r1\r\n":          30,
		"Kubernetes v1.29.3-eks-abc\n": 29,
		"k3s version v1.32.0+k3s1 (cca8facf)\ngo version go1.23.3\n": 32,
		"a warning\nrke2 version v1.31.1+rke2r1 (abc)":               31,
		"1.30.3-1.1":  30,
		"1:1.25.3-00": 25,
		"1.9":         9,
		"":            0, "banana": 0, "30": 0, "2.1": 0, "1.0": 0, "1.30x": 0, "11.30": 0, "1.99999": 0,
		"Kubernetes v0.0.0-master\ngo version go1.23.3": 0,
	} {
		got, err := ParseVersion(text)
		assert.Equal(t, want, got, "%q", text)
		assert.Equal(t, want == 0, err != nil, "%q: %v", text, err)
	}
	assert.Equal(t, "1.30", Version(30).String())
}

func TestListedGates(t *testing.T) {
	help := `  --feature-gates mapStringBool   A set of key=value pairs. Options are:
	  NodeSwap=true|false (BETA - default=true)
	  kube:AllAlpha=true|false (ALPHA - default=false) (DEPRECATED: set it in a file)`
	assert.Equal(t, []string{"AllAlpha", "NodeSwap"}, ListedGates(help))
	assert.Nil(t, ListedGates("exec format error"), "nil means unknown to Target")
}
