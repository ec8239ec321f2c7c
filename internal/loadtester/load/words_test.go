package load

import (
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
)

func TestErrorsNameTheOptionButNotItsValue(t *testing.T) {
	const url, unary = " http://127.0.0.1:1/", "ghz --insecure --call grpc.testing.TestService/UnaryCall "
	address := serveGRPC(t, func(s *grpc.Server) { reflection.RegisterV1(s) })
	for command, want := range map[string]string{
		"hey -H 'Authorization Bearer s3cret'" + url:     "-H is not in the right form: write it like 'Name: value'",
		`hey -H 's3cret" for flag -n not defined'` + url: "-H is not in the right form",
		"hey -z" + url + "?key=s3cret":                   "-z is not in the right form: write it like 0s",
		"hey -h2=s3cret" + url:                           "-h2 is not in the right form",
		"hey -ame:s3cret" + url:                          "starts with -a is not built in",
		"hey -=s3cret" + url:                             "write each option as",
		"hey -H":                                         "needs an argument: -H",
		"hey -a s3cret" + url:                            "-a must be",
		"hey -m 's3cret '" + url:                         "-m must be",
		"hey" + url + "%s3cret":                          "not a valid URL",

		unary + `-n '{"a": "s3cret"}'` + address:            "--total is not in the right form: write it like 200",
		unary + "-Hs3cret" + address:                        "starts with -H is not built in",
		unary + `--data'{"a": "s3cret"}'` + address:         "starts with --data is not built in",
		unary + "---s3cret" + address:                       "write each option as",
		unary + `-d '{"responseSize": "s3cret"}'` + address: "-d does not fit grpc.testing.SimpleRequest at line 1:18 of message 1",
		unary + `-d '"{{print "s3cret"}}"'` + address:       "-d: the action at byte 3 is not built in",
		unary + `-d '"{{.s3cret}}"'` + address:              "-d: an action cannot be filled in",
		unary + `-m '"{{$s3cret}}"'` + address:              "-m is not a valid template",
		unary + `-m '{"Bearer s3cret": ""}'` + address:      "-m: a key",
		unary + "127.0.0.1:1/?token=s3cret":                 "as host:port",
	} {
		if got := outcome(t, Env{}, command); strings.Contains(got, "s3cret") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
