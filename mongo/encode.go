package mongo

import (
	"fmt"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// encode is [bson.Marshal] for the types that commands are made of. It keeps the
// client's codecs from changing what is stored, and saves the reflection that
// would take 4% of a lone call.
func encode(d bson.D) bson.Raw { return appendDocument(make([]byte, 0, 1024), d) }

func appendDocument(b []byte, d bson.D) []byte {
	start, b := bsoncore.ReserveLength(b)
	for _, e := range d {
		b = appendField(b, e.Key, e.Value)
	}
	return finish(b, start)
}

func appendArray[V any](b []byte, key string, values []V) []byte {
	start, b := bsoncore.AppendArrayElementStart(b, key)
	for i, v := range values {
		b = appendField(b, strconv.Itoa(i), v)
	}
	return finish(b, start)
}

func finish(b []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(b, 0), start, int32(len(b)+1)-start)
}

func appendField(b []byte, key string, value any) []byte {
	switch v := value.(type) {
	case nil:
		return bsoncore.AppendNullElement(b, key)
	case string:
		return bsoncore.AppendStringElement(b, key, v)
	case bool:
		return bsoncore.AppendBooleanElement(b, key, v)
	case int:
		return bsoncore.AppendInt64Element(b, key, int64(v))
	case int64:
		return bsoncore.AppendInt64Element(b, key, v)
	case bson.DateTime:
		return bsoncore.AppendDateTimeElement(b, key, int64(v))
	case bson.RawValue:
		return append(bsoncore.AppendHeader(b, bsoncore.Type(v.Type), key), v.Value...)
	case bson.Raw:
		return bsoncore.AppendDocumentElement(b, key, v)
	case bson.D:
		return appendDocument(bsoncore.AppendHeader(b, bsoncore.TypeEmbeddedDocument, key), v)
	case bson.A:
		return appendArray(b, key, v)
	case []bson.D:
		return appendArray(b, key, v)
	case []string:
		return appendArray(b, key, v)
	case []int64:
		return appendArray(b, key, v)
	case []bson.DateTime:
		return appendArray(b, key, v)
	}
	panic(fmt.Sprintf("mongo: a command cannot hold a %T", value))
}
