package kubelet

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/secret"
)

// Shown returns the value for people to read, unless it may hold a credential.
func (e Entry) Shown() string {
	if e.Secret() {
		return secret.Masked
	}
	return e.Value.String()
}

// IdentityArgs returns what can reach any kubelet as a flag with no knowledge of its host: the flags that have no field, and the taints.
func IdentityArgs(entries []Entry) (args []Arg) {
	for _, e := range entries {
		if name, isFlag := strings.CutPrefix(e.Key, "--"); isFlag {
			args = append(args, Arg{Name: name, Value: e.Value.String(), Place: e.Place})
		} else if flag, _ := FlagSetting(e.Key); flag.Name == "register-with-taints" {
			taints, _ := flag.args([]Entry{e})
			args = append(args, taints...)
		}
	}
	return args
}
