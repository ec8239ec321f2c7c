package load

import (
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// payload is what -d and -m say that each gRPC call carries.
type payload struct{ data, metadata callText }

// request is a payload as one call sends it.
type request struct {
	messages []proto.Message
	header   metadata.MD
}

// parsePayload finds the faults that need no knowledge of the method.
func parsePayload(data, header []byte) (p payload, err error) {
	if p.data, err = parseCallText("-d", data); err != nil {
		return p, err
	}
	if p.metadata, err = parseCallText("-m", header); err != nil {
		return p, err
	}
	_, dataErr := p.messages(callData{})
	_, headerErr := p.header(callData{})
	return p, errors.Join(dataErr, headerErr)
}

func (p payload) varies() bool { return p.data.template != nil || p.metadata.template != nil }

// messages returns the JSON of each request message.
func (p payload) messages(data callData) ([]json.RawMessage, error) {
	text, err := p.data.fill(data)
	if err != nil {
		return nil, err
	}
	var list []json.RawMessage
	if err := json.Unmarshal(text, &list); err != nil && json.Valid(text) {
		list = []json.RawMessage{text}
	}
	if len(list) == 0 {
		return nil, errors.New("-d must be a JSON object, or an array of them")
	}
	return list, nil
}

func (p payload) header(data callData) (metadata.MD, error) {
	text, err := p.metadata.fill(data)
	if err != nil {
		return nil, err
	}
	var pairs map[string]string
	if err := json.Unmarshal(text, &pairs); err != nil {
		return nil, errors.New("-m must be a JSON object of strings")
	}
	return metadata.New(pairs), nil
}

func (p payload) request(method protoreflect.MethodDescriptor, at turn) (r request, err error) {
	data := newCallData(method, at)
	texts, err := p.messages(data)
	if err != nil {
		return r, err
	}
	for _, text := range texts {
		message := dynamicpb.NewMessage(method.Input())
		if err := protojson.Unmarshal(text, message); err != nil {
			return r, fmt.Errorf("-d does not fit %s: %w", method.Input().FullName(), err)
		}
		r.messages = append(r.messages, message)
	}
	r.header, err = p.header(data)
	return r, err
}
