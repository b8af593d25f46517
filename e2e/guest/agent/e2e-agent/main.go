// Command e2e-agent serves package agent on a guest's virtio serial port.
package main

import (
	"fmt"
	"log"
	"net/rpc"
	"os"
	"path/filepath"
	"strings"

	"github.com/nodeboot/nodeboot/e2e/guest/agent"
)

func main() {
	port, err := openPort()
	if err != nil {
		log.Fatal(err)
	}
	if err := rpc.Register(agent.Agent{}); err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(port)
}

// openPort asks sysfs for the port, since the agent starts before udev names it.
func openPort() (*os.File, error) {
	names, err := filepath.Glob("/sys/class/virtio-ports/*/name")
	if err != nil {
		return nil, err
	}
	for _, path := range names {
		if name, err := os.ReadFile(path); err == nil && strings.TrimSpace(string(name)) == agent.Port {
			return os.OpenFile("/dev/"+filepath.Base(filepath.Dir(path)), os.O_RDWR, 0)
		}
	}
	return nil, fmt.Errorf("no virtio port is named %s", agent.Port)
}
