package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"
)

// call is a gRPC method of any shape, with its request messages.
type call struct {
	path     string
	shape    grpc.StreamDesc
	messages []proto.Message
	timeout  time.Duration
}

func newCall(method protoreflect.MethodDescriptor, messages []json.RawMessage, timeout time.Duration) (*call, error) {
	c := &call{
		path:    fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()),
		shape:   grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: method.IsStreamingServer()},
		timeout: timeout,
	}
	for _, text := range messages {
		message := dynamicpb.NewMessage(method.Input())
		if err := protojson.Unmarshal(text, message); err != nil {
			return nil, fmt.Errorf("-d does not fit %s: %w", method.Input().FullName(), err)
		}
		c.messages = append(c.messages, message)
	}
	return c, nil
}

// send makes the nth call. A client stream carries every message; other calls take turns with them.
func (c *call) send(ctx context.Context, conn *grpc.ClientConn, n int) (outcome string, ok bool) {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	messages := c.messages
	if !c.shape.ClientStreams {
		messages = messages[n%len(messages):][:1]
	}
	err := c.exchange(ctx, conn, messages)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return status.Code(err).String(), err == nil
}

func (c *call) exchange(ctx context.Context, conn *grpc.ClientConn, messages []proto.Message) error {
	stream, err := conn.NewStream(ctx, &c.shape, c.path)
	if err != nil {
		return err
	}
	for _, message := range messages {
		if stream.SendMsg(message) != nil {
			break // RecvMsg gives the cause.
		}
	}
	err = stream.CloseSend()
	for err == nil {
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	return err
}
