package protocol

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

// reply encodes a reply. Its header is shorter than a request's, so it gets three more fixed bytes.
func reply(kind uint32, fixed int, frames ...frame) []byte {
	return Request{kind: kind, fixed: make([]byte, fixed), frames: frames}.appendTo(nil, 1, 1)
}

func TestReplyIsBounded(t *testing.T) {
	for name, stream := range map[string][]byte{
		"another protocol": []byte("HTTP/1.1 400 Bad Request"),
		"a short frame":    {5, 0, 0, 0, 0, 0},
		"endless frames":   bytes.Repeat([]byte{6, 0, 0, 0, 0, 0}, maxReplyFrames+1),
		"no header":        {6, 0, 0, 0, 0, 0xe0},
	} {
		if _, err := readReply(bytes.NewReader(stream)); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestException(t *testing.T) {
	r, err := readReply(bytes.NewReader(reply(0, 0, frame{flags: flagBegin}, frame{flags: flagBegin},
		frame{content: []byte{64, 0, 0, 0}}, frame{content: []byte("AccessControlException")}, frame{content: []byte("denied")})))
	if err != nil {
		t.Fatal(err)
	}
	if err := r.check(kindGet); err == nil || !strings.Contains(err.Error(), `"AccessControlException": "denied"`) {
		t.Errorf("got %v", err)
	}
}

// FuzzReply checks that a reply which passes its check can be read without a panic.
func FuzzReply(f *testing.F) {
	readers := map[uint32]func(Reply){
		kindGet:          func(r Reply) { r.Value().Text() },
		kindReplace:      func(r Reply) { r.Swapped() },
		kindRemove:       func(r Reply) { r.Swapped() },
		kindPutIfAbsent:  func(r Reply) { r.Swapped() },
		kindEntryView:    func(r Reply) { r.Expiry() },
		kindFetchEntries: func(r Reply) { r.Entries() },
		kindMapConfig:    func(r Reply) { r.MapConfig() },
	}
	for kind := range readers {
		for frames := range 6 {
			f.Add(reply(kind+1, 8*frames, make([]frame, frames)...))
		}
	}
	f.Fuzz(func(_ *testing.T, stream []byte) {
		r, err := readReply(bytes.NewReader(stream))
		for kind, read := range readers {
			if err == nil && r.check(kind) == nil {
				read(r)
			}
		}
	})
}
