package mongo

import (
	"bytes"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

// FuzzDocument checks that only a live lock of the claim's own owner is a win.
func FuzzDocument(f *testing.F) {
	c, now := shedlock.Claim{Name: "job", Owner: "me", For: time.Second}, time.UnixMilli(1000)
	for _, until := range []any{bson.DateTime(2000), bson.DateTime(1000), "soon", int64(2000), bson.A{}} {
		f.Add(marshal(f, bson.D{{Key: "_id", Value: "job"}, {Key: untilField, Value: until}, {Key: ownerField, Value: "me"}, {Key: tokenField, Value: 7}}))
	}
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, raw []byte) {
		d := parseDocument(raw)
		a, err := d.answer(c, now)
		if (err == nil) == (a.Verdict == 0) {
			t.Fatalf("got %+v with error %v", a, err)
		}
		if a.Verdict == shedlock.Granted && (!bytes.Contains(raw, []byte("\x09lockUntil\x00")) || !bytes.Contains(raw, []byte("\x00me\x00")) || !d.Until.After(now)) {
			t.Fatalf("%v is a win", bson.Raw(raw))
		}
	})
}

func marshal(t testing.TB, d bson.D) []byte {
	raw, err := bson.Marshal(d)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// An arbiter or a router would take the integration tests several more servers.
func TestTopologyWarnings(t *testing.T) {
	for _, reply := range []bson.D{doc("arbiters", []string{"h:1"}), doc("msg", "isdbgrid")} {
		var h hello
		err := bson.Unmarshal(marshal(t, append(reply, bson.E{Key: "isWritablePrimary", Value: true})), &h)
		if f := h.finding(); err != nil || f.Severity != shedlock.Warning {
			t.Errorf("%v gives %+v (%v)", reply, f, err)
		}
	}
}
