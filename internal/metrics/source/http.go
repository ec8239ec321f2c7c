package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/serin-dev/serin/internal/outbound"
)

const (
	// MaxReply is the most bytes that are read of one reply.
	MaxReply = 4 << 20
	// Timeout limits one request.
	Timeout = 15 * time.Second
)

// ErrUnavailable marks a source that did not answer, or answered 429 or 5xx.
var ErrUnavailable = errors.New("the source is unavailable")

// ErrTooLarge is a reply of more than MaxReply bytes.
var ErrTooLarge = fmt.Errorf("the reply is larger than %d MiB: aggregate in the query", MaxReply>>20)

// ErrPaged is a reply that holds only some of the series, all of which must be judged.
var ErrPaged = errors.New("the result does not fit one page: aggregate in the query")

// ErrPartial is a reply that the source itself says lacks some of the data.
var ErrPartial = errors.New("the result is incomplete")

// BusyError is a 429 or a 5xx.
type BusyError struct {
	Err error
	// Throttled is set for a 429.
	Throttled bool
	// RetryAfter is how long the server asked to be left alone, or 0.
	RetryAfter time.Duration
}

func (e *BusyError) Error() string { return e.Err.Error() }

// Is makes a BusyError an ErrUnavailable.
func (e *BusyError) Is(target error) bool { return target == ErrUnavailable }

// Classify returns err as a BusyError if the status is one to back off from.
func Classify(err error, status int, header http.Header) error {
	throttled := status == http.StatusTooManyRequests
	if !throttled && status < http.StatusInternalServerError {
		return err
	}
	return &BusyError{Err: err, Throttled: throttled, RetryAfter: retryAfter(header, throttled)}
}

func retryAfter(header http.Header, throttled bool) time.Duration {
	// Datadog gives the seconds to wait under a name of its own.
	value := header.Get("Retry-After")
	if throttled {
		value = cmp.Or(value, header.Get("X-RateLimit-Reset"))
	}
	// A number too large for 24 bits is a time since the epoch, not a wait.
	if seconds, err := strconv.ParseUint(value, 10, 24); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}

// Endpoint is an HTTP API with its credentials.
type Endpoint struct {
	URL    *url.URL
	Header http.Header
	Client *http.Client
	// Sign, if set, sees each request last.
	Sign func(req *http.Request, body []byte) error
}

// Endpoint returns the provider's address, or the fallback if it has none.
// It trusts the certificates in the Secret's ca.crt, if there are any.
func (c Config) Endpoint(fallback string) (*Endpoint, error) {
	address, err := outbound.ParseURL(cmp.Or(c.Provider.Address, fallback))
	if err != nil {
		return nil, fmt.Errorf("provider.address: %w", err)
	}
	client, err := c.Guard.Client(outbound.Options{CA: c.Key("ca.crt"), InsecureSkipVerify: c.Provider.InsecureSkipVerify})
	if err != nil {
		return nil, fmt.Errorf("the Secret's ca.crt: %w", err)
	}
	return &Endpoint{URL: address, Header: http.Header{}, Client: client}, nil
}

// Vendor returns a fixed address that may be shown the controller's cloud
// identity. Nothing in the template bears on where or how it connects.
func (c Config) Vendor(address string) (*Endpoint, error) {
	return Config{Guard: c.Guard}.Endpoint(address)
}

// APIServer returns the controller's own API server.
func APIServer(cluster *rest.Config) (*Endpoint, error) {
	address, _, err := rest.DefaultServerUrlFor(cluster)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(cluster)
	if err != nil {
		return nil, err
	}
	// This transport adds the token to every request, so it must follow no redirect.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Endpoint{URL: address, Header: http.Header{}, Client: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// HasStatus reports whether err is a reply with this status.
func HasStatus(err error, status int) bool {
	failed, ok := errors.AsType[*outbound.StatusError](err)
	return ok && failed.Status == status
}

// BasicAuth sends the Secret's username and password.
func (e *Endpoint) BasicAuth(c Config) error {
	pair := c.Key("username") + ":" + c.Key("password")
	e.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	return c.Require("username", "password")
}

// Size is how large a reply is expected to be.
type Size int

// The sizes.
const (
	AnySize Size = iota
	// Small is some kilobytes, which are asked for uncompressed. Setting up gzip
	// for one reply costs Prometheus as much as a simple query does.
	Small
)

// Request is one call to an Endpoint.
type Request struct {
	// Method defaults to POST with a Body, and to GET without.
	Method string
	// Path is added to the address's own.
	Path        string
	Params      url.Values
	ContentType string
	Body        []byte
	Reply       Size
}

// JSONRequest returns a POST of body as JSON.
func JSONRequest[T any](path string, body T) (Request, error) {
	encoded, err := json.Marshal(body)
	return Request{Path: path, ContentType: "application/json", Body: encoded}, err
}

// Do returns the body of a 2xx reply. The time and the size are bounded.
func (e *Endpoint) Do(ctx context.Context, r Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	req, err := e.request(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, err := outbound.Do(e.Client, req, MaxReply)
	switch {
	case errors.Is(err, outbound.ErrRefused):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err := reply.Err(); err != nil {
		return nil, Classify(err, reply.Status, reply.Header)
	}
	if reply.Truncated {
		return nil, ErrTooLarge
	}
	return reply.Body, nil
}

func (e *Endpoint) request(ctx context.Context, r Request) (*http.Request, error) {
	target := e.URL.JoinPath(r.Path)
	params := target.Query()
	maps.Copy(params, r.Params)
	target.RawQuery = params.Encode()
	method := http.MethodGet
	if r.Body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, method), target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, outbound.Redact(err)
	}
	req.Header.Set("User-Agent", "serin")
	if r.Reply == Small {
		req.Header.Set("Accept-Encoding", "identity")
	}
	maps.Copy(req.Header, e.Header)
	req.Host = cmp.Or(e.Header.Get("Host"), req.Host)
	if r.Body != nil {
		req.Header.Set("Content-Type", r.ContentType)
	}
	if e.Sign != nil {
		err = e.Sign(req, r.Body)
	}
	return req, err
}

// Fetch makes a request and decodes its JSON reply.
func Fetch[T any](ctx context.Context, e *Endpoint, r Request) (T, error) {
	var reply T
	body, err := e.Do(ctx, r)
	if err != nil {
		return reply, err
	}
	if Entries(body) > MaxEntries {
		return reply, ErrTooMany
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, Unexpected(e.URL)
	}
	return reply, nil
}

// Unexpected is the error for a reply that is not the product's. It quotes
// nothing, because the address may be that of a private page.
func Unexpected(address *url.URL) error {
	return fmt.Errorf("%s did not answer in this source's format: check the address and the provider's type", outbound.Origin(address))
}
