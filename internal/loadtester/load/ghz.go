package load

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// ghz is a gRPC run, with the options and defaults of the program of that name.
type ghz struct {
	pace
	env                      Env
	address, call            string
	data, dataFile, metadata string
	proto, protoset          string
	importPaths              []string
	connections              int
	timeout                  time.Duration
	plaintext, skipVerify    bool
	caFile, cname, authority string
}

func parseGhz(args []string, env Env) (Run, error) {
	g := &ghz{env: env}
	flags := g.flags()
	if err := flags.Parse(args); err != nil {
		return nil, flagError(err)
	}
	g.address = flags.Arg(0)
	if _, _, err := net.SplitHostPort(g.address); flags.NArg() != 1 || err != nil {
		return nil, errors.New("give one address, as host:port")
	}
	if g.connections < 1 || g.connections > g.workers {
		return nil, errors.New("--connections must be from 1 to the value of -c")
	}
	if strings.Contains(g.data+g.metadata, "{{") {
		return nil, fmt.Errorf("templates in data are %w", ErrNotBuiltIn)
	}
	messages, dataErr := g.messages()
	header, headerErr := g.header()
	options, dialErr := g.dialOptions()
	if err := errors.Join(g.validate(), g.checkFiles(), dataErr, headerErr, dialErr); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Summary, error) {
		return g.run(metadata.NewOutgoingContext(ctx, header), options, messages)
	}, nil
}

func (g *ghz) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("ghz", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.StringVar(&g.call, "call", "grpc.health.v1.Health/Check", "")
	f.IntVarP(&g.total, "total", "n", 200, "")
	f.IntVarP(&g.workers, "concurrency", "c", 50, "")
	f.Float64VarP(&g.overall, "rps", "r", 0, "")
	f.Float64VarP(&g.perWorker, "qps", "q", 0, "")
	f.DurationVarP(&g.duration, "duration", "z", 0, "")
	f.DurationVarP(&g.limit, "max-duration", "x", 0, "")
	f.DurationVarP(&g.timeout, "timeout", "t", 20*time.Second, "")
	f.IntVar(&g.connections, "connections", 1, "")
	f.StringVarP(&g.data, "data", "d", "{}", "")
	f.StringVarP(&g.dataFile, "data-file", "D", "", "")
	f.StringVarP(&g.metadata, "metadata", "m", "{}", "")
	f.StringVar(&g.proto, "proto", "", "")
	f.StringVar(&g.protoset, "protoset", "", "")
	f.StringSliceVarP(&g.importPaths, "import-paths", "i", nil, "")
	f.BoolVar(&g.plaintext, "insecure", false, "")
	f.BoolVar(&g.skipVerify, "skipTLS", false, "")
	f.StringVar(&g.caFile, "cacert", "", "")
	f.StringVar(&g.cname, "cname", "", "")
	f.StringVar(&g.authority, "authority", "", "")
	f.Int("cpus", 0, "")
	return f
}

// messages returns the JSON of each request message.
func (g *ghz) messages() ([]json.RawMessage, error) {
	data := []byte(g.data)
	if g.dataFile != "" {
		var err error
		if data, err = g.env.read(g.dataFile); err != nil {
			return nil, fmt.Errorf("-D: %w", err)
		}
	}
	var list []json.RawMessage
	if err := json.Unmarshal(data, &list); err != nil && json.Valid(data) {
		list = []json.RawMessage{data}
	}
	if len(list) == 0 {
		return nil, errors.New("-d must be a JSON object, or an array of them")
	}
	return list, nil
}

func (g *ghz) header() (metadata.MD, error) {
	var pairs map[string]string
	if err := json.Unmarshal([]byte(g.metadata), &pairs); err != nil {
		return nil, errors.New("-m must be a JSON object of strings")
	}
	return metadata.New(pairs), nil
}

func (g *ghz) dialOptions() ([]grpc.DialOption, error) {
	config := &tls.Config{InsecureSkipVerify: g.skipVerify, ServerName: g.cname} //nolint:gosec // The user's own choice.
	if g.caFile != "" {
		pem, err := g.env.read(g.caFile)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("--cacert holds no PEM certificate")
		}
	}
	security := credentials.NewTLS(config)
	if g.plaintext {
		security = insecure.NewCredentials()
	}
	return []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithAuthority(g.authority),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return g.env.Guard.DialContext(ctx, "tcp", address)
		}),
	}, nil
}

func (g *ghz) run(ctx context.Context, options []grpc.DialOption, messages []json.RawMessage) (Summary, error) {
	conns := make([]*grpc.ClientConn, g.connections)
	for i := range conns {
		conn, err := grpc.NewClient("passthrough:///"+g.address, options...)
		if err != nil {
			return Summary{}, err
		}
		defer conn.Close()
		conns[i] = conn
	}
	method, err := g.findMethod(ctx, conns[0])
	if err != nil {
		return Summary{}, err
	}
	call, err := newCall(method, messages, g.timeout)
	if err != nil {
		return Summary{}, err
	}
	return g.drive(ctx, func(ctx context.Context, n int) (string, bool) {
		return call.send(ctx, conns[n%len(conns)], n)
	}), nil
}
