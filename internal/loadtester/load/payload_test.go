package load

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection"

	"github.com/serin-dev/serin/test/lab"
)

func TestWhatEachCallBuildsIsLimited(t *testing.T) {
	entries := strings.Repeat(",{}", 50_000)
	varying := `-d '[{"a": "{{.UUID}}"}` + entries + `]'`
	for _, c := range []struct{ options, want string }{
		{"-c 1000 " + varying, "-d is over 2097 bytes"},
		{`-c 1000 -d '"` + strings.Repeat("{{randomString 1024}}", 3) + `"'`, "-d is over 2097 bytes"},
		{`-c 1000 -m '{"a": "` + strings.Repeat("b", 3000) + `"}'`, "-m is over 2097 bytes"},
		{"-c 10 " + varying, ""},
		{`-c 1000 -m '{"a": "{{.UUID}}"}' -d '[{}` + entries + `]'`, ""},
	} {
		_, err := Parse("ghz "+c.options+" 127.0.0.1:1", Env{})
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || !errors.Is(err, ErrNotBuiltIn)) {
			t.Errorf("%.50s: got %v, want %q", c.options, err, c.want)
		}
	}
}

func TestNamesFromTheServerCountTowardsTheLimit(t *testing.T) {
	address := serveGRPC(t, func(s *grpc.Server) { reflection.RegisterV1(s) })
	got := outcome(t, Env{}, `ghz --insecure -n 1 -c 1000 --call grpc.testing.TestService/UnaryCall -m '{"a": "`+
		strings.Repeat("{{.FullyQualifiedName}}", 100)+`"}'`+address)
	if !strings.Contains(got, "lower -c") {
		t.Errorf("got %s", got)
	}
}

func TestFixedMessagesAreDecodedOnce(t *testing.T) {
	service := recordingService{calls: make(chan string, 1)}
	conn, err := grpc.NewClient(strings.TrimSpace(serveService(t, service, func(*grpc.Server) {})), grpc.WithTransportCredentials(insecure.NewCredentials()))
	lab.Must(t, err)
	defer conn.Close()
	g := ghz{pace: pace{workers: 1}, data: `[{}, {"responseSize": 7}]`, metadata: `{"trace": "{{.RequestNumber}}"}`}
	payload, err := g.payload()
	lab.Must(t, err)
	c, err := newCall(testpb.File_grpc_testing_test_proto.Services().ByName("TestService").Methods().ByName("UnaryCall"), payload, 0)
	lab.Must(t, err)
	clear(c.payload.data.source) // A second decoding would now fail.
	if got, ok := c.send(t.Context(), conn, turn{request: 3}); !ok {
		t.Fatal(got)
	}
	if got := <-service.calls; got != "7 3" {
		t.Errorf("the server got %q", got)
	}
}
