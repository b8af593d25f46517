package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	dialTimeout    = 3 * time.Second
	requestTimeout = 10 * time.Second // nova can take seconds to answer
)

// service is a cloud's metadata service.
type service struct {
	endpoints func() []string // the well-known ones; asked again as interfaces come up
	ask       func(ctx context.Context, c client) (Result, error)
	fix       string
}

func (s service) fetch(ctx context.Context, o Options) (Result, error) {
	endpoints := s.endpoints
	if o.Endpoint != "" {
		endpoints = func() []string { return []string{strings.TrimRight(o.Endpoint, "/")} }
	} else if !o.Root.IsHost() {
		return Result{}, advised{
			errors.New("the metadata service of this machine does not speak for the tree under --root"),
			"Name a service with --metadata-endpoint, or use --source file:PATH or --source none.",
		}
	}
	result, err := s.askAny(ctx, endpoints, o)
	return result, advise(err, s.fix+" "+orChoose)
}

// askAny tries each endpoint in turn, again and again. Of their errors, the first one's is the telling one.
func (s service) askAny(ctx context.Context, endpoints func() []string, o Options) (Result, error) {
	httpClient := metadataClient()
	defer httpClient.CloseIdleConnections()

	var result Result
	err := retry(ctx, o.progress, func() error {
		var first error
		for _, endpoint := range endpoints() {
			got, err := s.ask(ctx, client{httpClient, endpoint})
			result = Result{InstanceID: cmp.Or(got.InstanceID, result.InstanceID), Data: got.Data}
			if err == nil || isPermanent(err) {
				return err
			}
			if first == nil {
				first = err
			}
		}
		return first
	})
	return result, err
}

// metadataClient uses no proxy and follows no redirect: either would hand the token to another host.
func metadataClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}
}

// client talks to one endpoint.
type client struct {
	http     *http.Client
	endpoint string
}

// do returns the body of a 200 answer. Any other status is a statusError, which never quotes the body.
func (c client) do(ctx context.Context, method, path string, header http.Header) (body []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s %s%s: %w", method, c.endpoint, path, err)
		}
	}()
	req, err := http.NewRequestWithContext(ctx, method, c.endpoint+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header = header
	return roundTrip(c.http, req)
}

// userData is do for the one path where 404 means that none was supplied.
func (c client) userData(ctx context.Context, path string, header http.Header) ([]byte, error) {
	data, err := c.do(ctx, http.MethodGet, path, header)
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusNoContent {
		return nil, nil
	}
	return data, err
}

// roundTrip sends req. Its errors leave out the URL, which may hold a secret.
func roundTrip(c *http.Client, req *http.Request) ([]byte, error) {
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set("User-Agent", "nodeboot")
	resp, err := c.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, statusError(resp.StatusCode)
	}
	return readBounded(resp.Body)
}

type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s))))
}

// statusOf returns the HTTP status that err is about, or 0.
func statusOf(err error) int {
	status, _ := errors.AsType[statusError](err)
	return int(status)
}

// isRefusal reports whether err is a status that asking again will not change.
func isRefusal(err error) bool {
	status := statusOf(err)
	return status > 0 && status < http.StatusInternalServerError &&
		status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}
