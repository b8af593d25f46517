package state

const (
	// WithheldPath is the file that holds what Healing has found.
	WithheldPath = Dir + "/withheld.json"
	// RuntimeWithheldPath holds the same for the container runtime. Its findings go by the settings' keys.
	RuntimeWithheldPath = Dir + "/withheld-runtime.json"
	// TrialPath holds the Healing under way. It counts only while the run that wrote it holds the lock.
	TrialPath = "/run/nodeboot/trial.json"
)

// Healing is the settings that a kubelet is started without.
type Healing struct {
	Versioned
	// Kubelet identifies the binary and the machine. On any other, the findings say nothing.
	Kubelet  string             `json:"kubelet"`
	Findings map[string]Finding `json:"findings,omitempty"` // by the kubelet's own name for the field or flag
}

// Finding is a value that the kubelet exits with.
type Finding struct {
	Value  string `json:"value"` // its Hash, since it can be a credential
	Reason string `json:"reason,omitempty"`
}
