package source

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// The metadata service and the config drive hold the same tree.
const (
	openStackMetadata = "/openstack/latest/meta_data.json"
	openStackUserData = "/openstack/latest/user_data"
)

func openStack() service {
	return service{
		endpoints: openStackEndpoints,
		ask:       askOpenStack,
		fix:       "Check the network and its metadata agent, or give the server a config drive.",
	}
}

// openStackEndpoints ends with the IPv6 address, which is link-local, on the first interface that is up.
func openStackEndpoints() []string {
	endpoints := []string{"http://169.254.169.254"}
	interfaces, _ := net.Interfaces() // without them, IPv4 is all there is to try
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return append(endpoints, "http://[fe80::a9fe:a9fe%25"+url.PathEscape(i.Name)+"]")
		}
	}
	return endpoints
}

// askOpenStack reads the metadata first, because nova also answers 404 for an instance that it does not know yet.
func askOpenStack(ctx context.Context, c client) (Result, error) {
	var result Result
	metadata, err := c.do(ctx, http.MethodGet, openStackMetadata, nil)
	if err == nil {
		result.InstanceID, err = openStackID(metadata)
	}
	if err == nil {
		result.Data, err = c.userData(ctx, openStackUserData, nil)
	}
	return result, err
}

func openStackID(metadata []byte) (string, error) {
	var fields struct {
		UUID string `json:"uuid"`
	}
	if json.Unmarshal(metadata, &fields) != nil || fields.UUID == "" {
		return "", errors.New("meta_data.json is not JSON with a uuid")
	}
	return instanceID(fields.UUID)
}

func configDrive() drive {
	return drive{
		label:   "config-2",
		seeds:   []string{"/var/lib/cloud/seed/config_drive"},
		markers: []string{openStackMetadata},
		read: func(tree rootfs.Root) (Result, error) {
			var result Result
			metadata, err := readFile(tree, openStackMetadata)
			if err == nil {
				result.InstanceID, err = openStackID(metadata)
			}
			if err == nil {
				result.Data, err = readOptional(tree, openStackUserData)
			}
			return result, err
		},
	}
}
