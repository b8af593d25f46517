package containerd

import (
	"context"
	"iter"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// asker returns a way to call the daemon that does nothing once a call has failed, and leaves that failure in err.
func asker(ctx context.Context, daemon *grpc.ClientConn, err *error) func(method string, request proto.Message) message {
	return func(method string, request proto.Message) message {
		var answer emptypb.Empty
		if *err == nil {
			*err = daemon.Invoke(ctx, method, request, &answer)
		}
		return message(answer.ProtoReflect().GetUnknown())
	}
}

// message is an encoded protocol buffer.
type message []byte

// values yields the encoded value of each field with that number.
func (m message) values(number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := m; len(rest) > 0; {
			n, _, size := protowire.ConsumeField(rest)
			if size < 0 || n == number && !yield(rest[protowire.SizeTag(n):size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// fields returns each message or string with that number.
func (m message) fields(number protowire.Number) (found []message) {
	for value := range m.values(number) {
		content, _ := protowire.ConsumeBytes(value)
		found = append(found, content)
	}
	return found
}

func (m message) field(number protowire.Number) message { return slices.Concat(m.fields(number)...) }

func (m message) text(number protowire.Number) string { return string(m.field(number)) }

func (m message) integer(number protowire.Number) int64 {
	for value := range m.values(number) {
		n, _ := protowire.ConsumeVarint(value)
		return int64(n)
	}
	return 0
}

// pairs returns a map of strings.
func (m message) pairs(number protowire.Number) map[string]string {
	pairs := map[string]string{}
	for _, pair := range m.fields(number) {
		pairs[pair.text(1)] = pair.text(2)
	}
	return pairs
}
