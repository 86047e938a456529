// Package protocol speaks the few messages of Hazelcast's Open Binary Client
// Protocol, version 2, that the provider needs.
package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/shedlock-go/shedlock"
)

// A message is a series of frames, each a length, flags and content. The first
// frame has the message's type, its id and all of its fixed-size fields.
const (
	frameHeader = 6
	// replyHeader is the type, the id and a count of backups.
	replyHeader = 13

	flagUnfragmented = 3 << 14
	flagFinal        = 1 << 13
	flagBegin        = 1 << 12
	flagEnd          = 1 << 11
	flagNull         = 1 << 10

	// The limits of a reply. The largest that is asked for is a page of a listing.
	maxReplyBytes  = 16 << 20
	maxReplyFrames = 1 << 16
)

var le = binary.LittleEndian

var errMalformed = errors.New("the reply is not in Hazelcast's client protocol")

type frame struct {
	flags   uint16
	content []byte
}

// A Request is a message for a member.
type Request struct {
	kind uint32
	// key, if set, picks the partition. Otherwise partition does, with -1 for none.
	key       Data
	partition int32
	fixed     []byte
	frames    []frame
}

func (r Request) appendTo(b []byte, id uint64, partitions int32) []byte {
	if r.key != nil {
		r.partition = r.key.partition(partitions)
	}
	appendHeader := func(size int, flags uint16, final bool) {
		if final {
			flags |= flagFinal
		}
		b = le.AppendUint16(le.AppendUint32(b, uint32(frameHeader+size)), flags)
	}
	appendHeader(16+len(r.fixed), flagUnfragmented, len(r.frames) == 0)
	b = le.AppendUint32(le.AppendUint64(le.AppendUint32(b, r.kind), id), uint32(r.partition))
	b = append(b, r.fixed...)
	for i, f := range r.frames {
		appendHeader(len(f.content), f.flags, i == len(r.frames)-1)
		b = append(b, f.content...)
	}
	return b
}

// A Reply is a member's answer. Each kind of [Request] names the method that reads it.
type Reply struct {
	kind   uint32
	id     uint64
	fixed  []byte
	frames []frame
}

func readReply(r io.Reader) (Reply, error) {
	frames := make([]frame, 0, 2)
	var header [frameHeader]byte
	for left := int64(maxReplyBytes); len(frames) == 0 || frames[len(frames)-1].flags&flagFinal == 0; {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return Reply{}, err
		}
		size := int64(le.Uint32(header[:]))
		if left -= size; size < frameHeader || left < 0 || len(frames) == maxReplyFrames {
			return Reply{}, fmt.Errorf("%w, or has over %d bytes or %d frames", errMalformed, maxReplyBytes, maxReplyFrames)
		}
		f := frame{le.Uint16(header[4:]), make([]byte, size-frameHeader)}
		if _, err := io.ReadFull(r, f.content); err != nil {
			return Reply{}, err
		}
		frames = append(frames, f)
	}
	first := frames[0]
	if first.flags&flagUnfragmented != flagUnfragmented || len(first.content) < replyHeader {
		return Reply{}, errMalformed
	}
	return Reply{le.Uint32(first.content), le.Uint64(first.content[4:]), first.content[replyHeader:], frames[1:]}, nil
}

// check returns an error unless r is a success, and has all that a reply to a
// request of that kind must have.
func (r Reply) check(request uint32) error {
	if r.kind == 0 {
		return r.exception()
	}
	if least := replySizes[request]; r.kind != request+1 || len(r.fixed) < least.fixed || len(r.frames) < least.frames {
		return errMalformed
	}
	return nil
}

// exception reads the first of a list of exceptions: its code, class and message.
func (r Reply) exception() error {
	if len(r.frames) < 5 || len(r.frames[2].content) < 4 {
		return errMalformed
	}
	err := fmt.Errorf("the member answers %.100q: %.300q", r.frames[3].content, r.frames[4].content)
	if transientCodes[le.Uint32(r.frames[2].content)] {
		return shedlock.Transient(err)
	}
	return err
}

// transientCodes are the exceptions of a cluster that is changing or overloaded.
var transientCodes = map[uint32]bool{
	8:  true, // CallerNotMember
	19: true, // HazelcastInstanceNotActive
	20: true, // HazelcastOverload
	22: true, // IO
	33: true, // MemberLeft
	38: true, // OperationTimeout
	39: true, // PartitionMigrating
	42: true, // SplitBrainProtection
	44: true, // RejectedExecution
	46: true, // RetryableHazelcast
	47: true, // RetryableIO
	52: true, // TargetDisconnected
	53: true, // TargetNotMember
	62: true, // WrongTarget
	67: true, // NoDataMemberInCluster
	79: true, // LocalMemberReset
	80: true, // IndeterminateOperationState
}
