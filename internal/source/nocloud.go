package source

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

func noCloud() drive {
	return drive{
		label:   "cidata",
		seeds:   []string{"/var/lib/cloud/seed/nocloud", "/var/lib/cloud/seed/nocloud-net"},
		markers: []string{"/user-data", "/meta-data"},
		read:    readNoCloud,
	}
}

func readNoCloud(tree rootfs.Root) (Result, error) {
	var fields struct {
		InstanceID string `yaml:"instance-id"`
		SeedFrom   string `yaml:"seedfrom"`
	}
	metadata, err := readOptional(tree, "/meta-data")
	if err != nil {
		return Result{}, err
	}
	if yaml.Unmarshal(metadata, &fields) != nil {
		return Result{}, advised{errors.New("meta-data is not a YAML map"), "Write it as one line: instance-id: NAME."}
	}
	result := Result{InstanceID: fields.InstanceID}
	if result.Data, err = readOptional(tree, "/user-data"); err == nil && len(result.Data) == 0 && fields.SeedFrom != "" {
		err = advised{errors.New("meta-data points elsewhere with seedfrom"), "Enable cloud-init, which follows it, or put user-data beside meta-data."}
	}
	return result, err
}
