package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// clockEvery is how often a read takes a request for the leader's time along.
const clockEvery = time.Second

// A bucket reads and writes the stream behind a key-value bucket, through the
// JetStream API. The client's KeyValue will not do: any replica may answer its
// reads, and it has no access to headers.
type bucket struct {
	settings
	js    jetstream.JetStream
	conn  *natsgo.Conn
	inbox inbox
	// stream is the stream's name. A key's subject is keyPrefix and the key.
	stream, keyPrefix string
	// apiPrefix starts the subject of an API request, and putPrefix that of a write.
	apiPrefix, putPrefix string

	clock     storeclock.Clock
	clockRead atomic.Pointer[time.Time]
}

func newBucket(js jetstream.JetStream, s settings) *bucket {
	b := &bucket{settings: s, js: js, conn: js.Conn(), stream: "KV_" + s.bucket, keyPrefix: "$KV." + s.bucket + "."}
	b.inbox.conn = b.conn
	b.apiPrefix, b.putPrefix = jetstream.DefaultAPIPrefix, b.keyPrefix
	if o := js.Options(); o.Domain != "" {
		b.apiPrefix = "$JS." + o.Domain + ".API."
	} else if o.APIPrefix != "" {
		b.apiPrefix = strings.TrimSuffix(o.APIPrefix, ".") + "."
	}
	if b.apiPrefix != jetstream.DefaultAPIPrefix {
		b.putPrefix = b.apiPrefix + b.keyPrefix
	}
	return b
}

// A message is the latest one of a key. Its revision is zero if there is none.
type message struct {
	revision uint64
	time     time.Time
	header   natsgo.Header
	data     []byte
}

// hasValue reports whether m exists and is no marker of a deletion.
func (m message) hasValue() bool {
	return m.revision != 0 && m.header.Get(operationHeader) == "" && m.header.Get(jetstream.MarkerReasonHeader) == ""
}

// A reply has the fields that are used of any reply of the JetStream API.
type reply struct {
	Error *jetstream.APIError `json:"error"`
	// Seq is the revision of a write.
	Seq     uint64 `json:"seq"`
	Message struct {
		Seq    uint64    `json:"seq"`
		Time   time.Time `json:"time"`
		Header []byte    `json:"hdrs"`
		Data   []byte    `json:"data"`
	} `json:"message"`
	// Time and Cluster are those of a stream's info.
	Time    time.Time `json:"ts"`
	Cluster *struct {
		Leader string `json:"leader"`
	} `json:"cluster"`
}

func (r *reply) err() error {
	if r.Error == nil {
		return nil
	}
	return classify(r.Error)
}

func (b *bucket) send(ctx context.Context, requests ...*natsgo.Msg) ([]reply, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	bodies, err := b.inbox.exchange(ctx, requests)
	if err != nil {
		return nil, err
	}
	replies := make([]reply, len(bodies))
	for i, body := range bodies {
		if err := json.Unmarshal(body, &replies[i]); err != nil {
			return nil, fmt.Errorf("read the reply to %s: %w", requests[i].Subject, err)
		}
	}
	return replies, nil
}

// request returns an API request on the stream. Keys need no escaping in its body.
func (b *bucket) request(operation, body string) *natsgo.Msg {
	return &natsgo.Msg{Subject: b.apiPrefix + "STREAM." + operation + "." + b.stream, Data: []byte(body)}
}

// get reads keys from the stream's leader, in one round trip. The leader's time
// is known afterwards.
func (b *bucket) get(ctx context.Context, keys []string) ([]message, error) {
	requests := make([]*natsgo.Msg, len(keys), len(keys)+1)
	for i, key := range keys {
		requests[i] = b.request("MSG.GET", `{"last_by_subj":"`+b.keyPrefix+key+`"}`)
	}
	sent := time.Now()
	_, known := b.clock.Now()
	if last := b.clockRead.Load(); !known || last == nil || sent.Sub(*last) >= clockEvery {
		requests = append(requests, b.request("INFO", ""))
	}
	replies, err := b.send(ctx, requests...)
	if err != nil {
		return nil, err
	}
	if len(replies) > len(keys) {
		if err := b.observe(replies[len(keys)], sent); err != nil {
			return nil, err
		}
	}
	messages := make([]message, len(keys))
	for i := range keys {
		r, m := &replies[i], &messages[i]
		if err := r.err(); err != nil && !hasCode(err, jetstream.JSErrCodeMessageNotFound) {
			return nil, err
		}
		m.revision, m.time, m.data = r.Message.Seq, r.Message.Time, r.Message.Data
		if len(r.Message.Header) > 0 {
			if m.header, err = natsgo.DecodeHeadersMsg(r.Message.Header); err != nil {
				return nil, fmt.Errorf("read the headers of key %s: %w", keys[i], err)
			}
		}
	}
	return messages, nil
}

func (b *bucket) observe(info reply, sent time.Time) error {
	switch {
	case info.Error != nil:
		return info.err()
	case info.Cluster != nil && info.Cluster.Leader == "":
		return shedlock.Transient(fmt.Errorf("bucket %s has no leader", b.bucket))
	case info.Time.IsZero():
		return errors.New("the server does not tell its time; NATS 2.10 or later is needed")
	}
	b.clock.Observe(info.Time, time.Microsecond, sent)
	b.clockRead.Store(&sent)
	return nil
}

// A write replaces the message of a key, if that has the revision.
type write struct {
	key      string
	revision uint64
	header   natsgo.Header
	data     []byte
}

// deletion returns the write of a marker that deletes a key.
func deletion(key string, revision uint64) write {
	return write{key: key, revision: revision, header: natsgo.Header{operationHeader: {"DEL"}}}
}

// An ack is the outcome of a write. Its error may be [cas.ErrConflict].
type ack struct {
	revision uint64
	err      error
}

// put sends writes in one round trip.
func (b *bucket) put(ctx context.Context, writes ...write) ([]ack, error) {
	requests := make([]*natsgo.Msg, len(writes))
	for i, w := range writes {
		if w.header == nil {
			w.header = natsgo.Header{}
		}
		w.header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.revision, 10))
		requests[i] = &natsgo.Msg{Subject: b.putPrefix + w.key, Header: w.header, Data: w.data}
	}
	replies, err := b.send(ctx, requests...)
	if err != nil {
		return nil, err
	}
	acks := make([]ack, len(writes))
	for i, r := range replies {
		switch err := r.err(); {
		case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence), hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant):
			acks[i].err = cas.ErrConflict
		case err != nil:
			acks[i].err = fmt.Errorf("write key %s: %w", writes[i].key, err)
		case r.Seq == 0:
			acks[i].err = fmt.Errorf("write key %s: the reply is not JetStream's", writes[i].key)
		default:
			acks[i].revision = r.Seq
		}
	}
	return acks, nil
}

// purge removes the messages of keys, deletion markers too, up to a revision.
func (b *bucket) purge(ctx context.Context, upTo uint64, keys ...string) error {
	for _, key := range keys {
		replies, err := b.send(ctx, b.request("PURGE", fmt.Sprintf(`{"filter":"%s%s","seq":%d}`, b.keyPrefix, key, upTo+1)))
		if err == nil {
			err = replies[0].err()
		}
		if err != nil {
			return fmt.Errorf("purge key %s: %w", key, err)
		}
	}
	return nil
}
