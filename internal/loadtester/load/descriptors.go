package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

const reflectionTimeout = 20 * time.Second

// resolver finds a descriptor by its full name.
type resolver interface {
	FindDescriptorByName(protoreflect.FullName) (protoreflect.Descriptor, error)
}

// method reads --call, written as package.Service/Method or package.Service.Method.
func (g *ghz) method() protoreflect.FullName {
	return protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(g.call, "/"), "/", "."))
}

// callsHealth reports a call whose proto is linked in, so that a command line
// which names the copy in Flagger's image works too.
func (g *ghz) callsHealth() bool {
	return string(g.method().Parent()) == health.Health_ServiceDesc.ServiceName
}

// checkFiles finds a missing proto while the caller is still there to hear of it.
func (g *ghz) checkFiles() (err error) {
	if file := cmp.Or(g.proto, g.protoset); file != "" && !g.callsHealth() {
		_, err = g.env.read(file)
	}
	return err
}

// findMethod looks up --call.
func (g *ghz) findMethod(ctx context.Context, conn *grpc.ClientConn) (protoreflect.MethodDescriptor, error) {
	name := g.method()
	files, err := g.descriptors(ctx, conn, name.Parent())
	if err != nil {
		return nil, err
	}
	found, _ := files.FindDescriptorByName(name)
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return nil, fmt.Errorf("--call: there is no method %s", name)
	}
	return method, nil
}

func (g *ghz) descriptors(ctx context.Context, conn *grpc.ClientConn, service protoreflect.FullName) (resolver, error) {
	switch {
	case g.callsHealth():
		return protoregistry.GlobalFiles, nil
	case g.proto != "":
		return g.compile(ctx)
	case g.protoset != "":
		var set descriptorpb.FileDescriptorSet
		data, err := g.env.read(g.protoset)
		if err == nil {
			err = proto.Unmarshal(data, &set)
		}
		if err != nil {
			return nil, fmt.Errorf("--protoset: %w", err)
		}
		return link(protodesc.FileOptions{}, &set)
	}
	// The two versions of the protocol differ only in name.
	files, err := askServer(ctx, conn, "v1", service)
	if status.Code(err) == codes.Unimplemented {
		files, err = askServer(ctx, conn, "v1alpha", service)
	}
	if err != nil {
		return nil, fmt.Errorf("ask the server to describe %s (without reflection, give --proto or --protoset): %w", service, err)
	}
	return files, nil
}

func (g *ghz) compile(ctx context.Context) (resolver, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		ImportPaths: append([]string{path.Dir(g.proto)}, g.importPaths...),
		Accessor: func(name string) (io.ReadCloser, error) {
			data, err := g.env.read(name)
			return io.NopCloser(bytes.NewReader(data)), err
		},
	})}
	files, err := compiler.Compile(ctx, path.Base(g.proto))
	if err != nil {
		return nil, fmt.Errorf("--proto: %w", err)
	}
	return files.AsResolver(), nil
}

// askServer fetches a service's file by reflection. A fresh stream's first reply brings its imports too.
func askServer(ctx context.Context, conn *grpc.ClientConn, version string, service protoreflect.FullName) (resolver, error) {
	ctx, cancel := context.WithTimeout(ctx, reflectionTimeout)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		"/grpc.reflection."+version+".ServerReflection/ServerReflectionInfo")
	if err != nil {
		return nil, err
	}
	// RecvMsg reports a failure to send.
	_ = stream.SendMsg(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: string(service)},
	})
	var reply reflection.ServerReflectionResponse
	if err := stream.RecvMsg(&reply); err != nil {
		return nil, err
	}
	if failure := reply.GetErrorResponse(); failure != nil {
		return nil, errors.New(failure.GetErrorMessage())
	}
	var set descriptorpb.FileDescriptorSet
	for _, data := range reply.GetFileDescriptorResponse().GetFileDescriptorProto() {
		file := &descriptorpb.FileDescriptorProto{}
		if err := proto.Unmarshal(data, file); err != nil {
			return nil, err
		}
		set.File = append(set.File, file)
	}
	return link(protodesc.FileOptions{AllowUnresolvable: true}, &set)
}

// link resolves a set of files. Under one directory protodesc skips its check of
// the edition, and then ends the process on one that it does not know.
func link(options protodesc.FileOptions, set *descriptorpb.FileDescriptorSet) (resolver, error) {
	const unchecked = "cmd/protoc-gen-go/testdata/"
	for _, file := range set.GetFile() {
		if file.GetSyntax() == "editions" && strings.HasPrefix(file.GetName(), unchecked) {
			return nil, fmt.Errorf("a proto file under %s cannot use editions: give it another path", unchecked)
		}
	}
	return options.NewFiles(set)
}
