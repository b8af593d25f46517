package source

import (
	"context"
	"net/http"
	"strings"
)

func ec2() service {
	return service{
		endpoints: func() []string { return []string{"http://169.254.169.254", "http://[fd00:ec2::254]"} },
		ask:       askEC2,
		fix:       "Check the network and the instance's metadata options. From a container, the hop limit must be 2 or more.",
	}
}

// askEC2 speaks IMDSv2. Each attempt takes a new token, which is how an expired one is renewed.
func askEC2(ctx context.Context, c client) (Result, error) {
	token, err := c.do(ctx, http.MethodPut, "/latest/api/token", http.Header{"X-Aws-Ec2-Metadata-Token-Ttl-Seconds": {"300"}})
	switch {
	case statusOf(err) == http.StatusForbidden:
		return Result{}, permanent{advised{err, "The metadata service is switched off. Set the instance's HttpEndpoint option to enabled. " + orChoose}}
	case isRefusal(err) && statusOf(err) != http.StatusUnauthorized:
		return Result{}, permanent{advised{err, "This service does not speak IMDSv2. " + orChoose}}
	case err != nil:
		return Result{}, err
	}
	header := http.Header{"X-Aws-Ec2-Metadata-Token": {strings.TrimSpace(string(token))}}

	// The id comes first. A service that knows the instance can be believed when it has no user-data.
	var result Result
	id, err := c.do(ctx, http.MethodGet, "/latest/meta-data/instance-id", header)
	if err == nil {
		result.InstanceID, err = instanceID(string(id))
	}
	if err == nil {
		result.Data, err = c.userData(ctx, "/latest/user-data", header)
	}
	if status := statusOf(err); status == http.StatusForbidden || status == http.StatusBadRequest {
		err = permanent{err}
	}
	return result, err
}
