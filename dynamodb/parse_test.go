package dynamodb

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/rules"
)

func FuzzItem(f *testing.F) {
	f.Add("2030-01-02T03:04:05.000Z", "2026-01-02T03:04:05.000Z", "1700000000000000", "host")
	f.Add("9999-12-31T23:59:59Z", "1970-01-01T00:00:00.000Z", "1", "")
	f.Add("", "x", "1e40", "me")
	f.Fuzz(func(t *testing.T, until, tick, token, owner string) {
		it, err := new(store).decode("job", attributes{
			"lockUntil": text(until), "lastTick": text(tick), "lockedBy": text(owner), "tokenOwner": text("me"),
			"lockToken": &types.AttributeValueMemberN{Value: token},
		})
		if err != nil {
			if !strings.Contains(err.Error(), `"job"`) {
				t.Errorf("error %q does not name the item", err)
			}
			return
		}
		now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		r := it.Entry.Record("job", rules.At(now))
		if end, err := java.ParseTime(until); err != nil || r.Held != end.After(now) || r.Left < 0 || (r.Token > 0) != (owner == "me") {
			t.Errorf("a lock of %q until %q shows as %+v", owner, until, r)
		}
	})
}

func FuzzURL(f *testing.F) {
	f.Add("Locks", "", "region=eu-west-1&endpoint=http://127.0.0.1:1&sort_key=sk")
	f.Add("a:1", "/b", "create=maybe")
	f.Fuzz(func(t *testing.T, table, path, query string) {
		if strings.Contains(strings.ToLower((&url.URL{RawQuery: query}).Query().Encode()), "tls_") {
			t.Skip("it would read files")
		}
		got, err := parseURL(&url.URL{Scheme: "dynamodb", Host: table, Path: path, RawQuery: query})
		if err != nil && !errors.Is(err, shedlock.ErrConfig) || err == nil && got.provider.store.table != table {
			t.Errorf("got %+v, error %v", got, err)
		}
	})
}

func TestBadURL(t *testing.T) {
	for raw, want := range map[string]string{
		"":                                "dynamodb://TABLE",
		"localhost:8000":                  "endpoint=",
		"localhost/locks":                 "endpoint=",
		"locks?regoin=x":                  "region",
		"locks?endpoint=localhost:8000":   "such as http://",
		"locks?endpoint=http://a:pw@host": "without a user",
		"key@locks":                       "both parts",
		"locks?session_token=x":           "both parts",
		"locks?sort_key=_id":              "cannot be both",
		"locks?endpoint=http://h&tls_server_name=h": "https",
	} {
		u, err := url.Parse("dynamodb://" + raw)
		if err == nil {
			_, err = parseURL(u)
		}
		if !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", raw, err, want)
		}
	}
}

func TestNewWithoutClient(t *testing.T) {
	if _, err := New(nil, "locks"); !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("got %v, want ErrConfig", err)
	}
}
