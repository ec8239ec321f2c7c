package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/serin-dev/serin/test/lab"
)

// oneFile answers any question of reflection with the same file.
type oneFile []byte

func (f oneFile) ServerReflectionInfo(stream reflection.ServerReflection_ServerReflectionInfoServer) error {
	return stream.Send(&reflection.ServerReflectionResponse{MessageResponse: &reflection.ServerReflectionResponse_FileDescriptorResponse{
		FileDescriptorResponse: &reflection.FileDescriptorResponse{FileDescriptorProto: [][]byte{f}},
	}})
}

func TestAnUnknownEditionIsAnError(t *testing.T) {
	for _, edition := range []descriptorpb.Edition{descriptorpb.Edition_EDITION_UNKNOWN, descriptorpb.Edition_EDITION_MAX} {
		for _, name := range []string{"x.proto", "cmd/protoc-gen-go/testdata/x.proto"} {
			file := &descriptorpb.FileDescriptorProto{Name: &name, Syntax: new("editions"), Edition: &edition}
			alone, err := proto.Marshal(file)
			lab.Must(t, err)
			set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
			lab.Must(t, err)
			env := Env{Files: t.TempDir()}
			lab.Must(t, os.WriteFile(filepath.Join(env.Files, "set"), set, 0o600))
			address := serveGRPC(t, func(s *grpc.Server) { reflection.RegisterServerReflectionServer(s, oneFile(alone)) })
			for _, source := range []string{"", "--protoset set"} {
				if got := outcome(t, env, "ghz --insecure --call a.B/C "+source+address); !strings.Contains(got, "edition") {
					t.Errorf("%s, %s, %q: got %s", edition, name, source, got)
				}
			}
		}
	}
}
