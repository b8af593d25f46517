// Package cluster tests the container image, the DaemonSet and the monitoring files, with a real
// control plane on this machine and two guests as its nodes. Its tests need the tags e2e and e2e_all.
package cluster
