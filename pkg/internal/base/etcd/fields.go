package etcd

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Append adds a field of bytes to a protobuf message.
func Append(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// Fields yields a protobuf message's fields, as far as it is well formed.
func Fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			value := rest[protowire.SizeTag(number):size]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if rest = rest[size:]; !yield(number, value) {
				return
			}
		}
	}
}

// Field is the first of a number, or nil.
func Field(message []byte, want protowire.Number) []byte {
	for number, value := range Fields(message) {
		if number == want {
			return value
		}
	}
	return nil
}

// AppendNumber adds a field that is a number or a switch.
func AppendNumber(message []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.VarintType), value)
}

// Follow returns the values at the end of a route, which leads into a message by the numbers of fields.
func Follow(message []byte, route ...protowire.Number) (values [][]byte) {
	if len(route) == 0 {
		return [][]byte{message}
	}
	for number, value := range Fields(message) {
		if number == route[0] {
			values = append(values, Follow(value, route[1:]...)...)
		}
	}
	return values
}
