package source

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// cloudInitCopy outlives reboots and images, so only /run can say whether it is this instance's.
const cloudInitCopy = "/var/lib/cloud/instance/user-data.txt"

// cloudInitRun is what cloud-init did on this boot.
type cloudInitRun struct {
	ran        bool
	settled    bool // on a datasource, so that the copy is of this boot
	fellBack   bool // to DataSourceNone, as it does after an outage
	instanceID string
}

func (r cloudInitRun) found() bool { return r.settled && !r.fellBack }

func lastCloudInit(root rootfs.Root) cloudInitRun {
	var status struct {
		V1 struct {
			Datasource string `json:"datasource"`
		} `json:"v1"`
	}
	data, err := root.ReadFile("/run/cloud-init/status.json")
	_ = json.Unmarshal(data, &status) // a damaged status names no datasource

	// The status also names none when a bad part, anyone's, stopped cloud-init. This file is written before that.
	id := root.Value("/run/cloud-init/.instance-id")
	if id == "" && status.V1.Datasource != "" {
		id = root.Value("/var/lib/cloud/data/instance-id")
	}
	run := cloudInitRun{
		ran:      err == nil || id != "",
		settled:  status.V1.Datasource != "" || id != "",
		fellBack: strings.HasPrefix(status.V1.Datasource, "DataSourceNone") || id == "iid-datasource-none",
	}
	if run.found() {
		run.instanceID = id
	}
	return run
}

func fetchCloudInit(root rootfs.Root) (Result, error) {
	const seeLog = "See /var/log/cloud-init.log for the cause. " + orChoose
	switch run := lastCloudInit(root); {
	case !run.ran:
		return Result{}, advised{errors.New("cloud-init did not run on this boot"), "Enable cloud-init. " + orChoose}
	case run.found():
		data, err := readFile(root, cloudInitCopy)
		return Result{InstanceID: run.instanceID, Data: data}, advise(err, seeLog)
	case directSource(root) != "" || isOtherCloud(root):
		return Result{}, advised{errors.New("cloud-init reached no datasource on this boot, though this host has one"), seeLog}
	case run.settled:
		// DataSourceNone can be given user-data in cloud-init's own configuration.
		data, err := readOptional(root, cloudInitCopy)
		return Result{Data: data}, advise(err, seeLog)
	}
	return Result{}, nil
}
