package mongo

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Check implements [shedlock.Checker]. It reports on the replica set, and on
// settings of the collection that merge names or delete locks.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	var server hello
	if err := p.ask(ctx, doc("hello", 1), &server); err != nil {
		return []shedlock.Finding{unchecked("replication", err)}
	}
	findings := []shedlock.Finding{server.finding()}

	var collections listing[collectionInfo]
	err := p.ask(ctx, bson.D{{Key: "listCollections", Value: 1}, {Key: "filter", Value: doc("name", p.collection)}}, &collections)
	switch {
	case err != nil:
		return append(findings, unchecked("collection", err))
	case len(collections.Cursor.FirstBatch) == 0:
		return append(findings, storeutil.Healthy("collection", "%q does not exist yet; the first lock creates it", p.collection))
	}
	findings = append(findings, collections.Cursor.FirstBatch[0].finding())

	var indexes listing[indexInfo]
	if err := p.ask(ctx, doc("listIndexes", p.collection), &indexes); err != nil {
		return append(findings, unchecked("indexes", err))
	}
	before := len(findings)
	for _, index := range indexes.Cursor.FirstBatch {
		if f := index.finding(); f.Severity != shedlock.Healthy {
			findings = append(findings, f)
		}
	}
	if len(findings) == before {
		findings = append(findings, storeutil.Healthy("indexes", "no index deletes or rejects locks"))
	}
	return findings
}

func (p *Provider) ask(ctx context.Context, command bson.D, into any) error {
	reply, err := p.run(ctx, command)
	if err != nil {
		return err
	}
	return bson.Unmarshal(reply, into)
}

// A listing is a reply whose first batch is enough: a collection has at most 64
// indexes.
type listing[T any] struct {
	Cursor struct {
		FirstBatch []T `bson:"firstBatch"`
	}
}

type hello struct {
	Writable bool   `bson:"isWritablePrimary"`
	Set      string `bson:"setName"`
	Msg      string
	Arbiters []string
}

func (h hello) finding() shedlock.Finding {
	const check = "replication"
	switch {
	case !h.Writable:
		return shedlock.Finding{Check: check, Severity: shedlock.Danger, Detail: "this server is not the primary and takes no writes",
			Remedy: "List the members of the replica set in the URL, and leave out directConnection."}
	case h.Msg == "isdbgrid":
		return shedlock.Finding{Check: check, Severity: shedlock.Warning, Detail: "this is a sharded cluster, where the clock of each mongos counts",
			Remedy: "Keep the clocks of all mongos routers synchronized."}
	case len(h.Arbiters) > 0:
		return shedlock.Finding{Check: check, Severity: shedlock.Warning,
			Detail: fmt.Sprintf("replica set %q has an arbiter, so the loss of one data member can stop all majority writes, and with them all locks", h.Set),
			Remedy: "Replace the arbiter with a member that holds data."}
	case h.Set != "":
		return storeutil.Healthy(check, "a majority of replica set %q confirms each lock", h.Set)
	}
	return storeutil.Healthy(check, "a single server journals each lock")
}

type collectionInfo struct {
	Name, Type string
	Options    struct {
		Capped    bool
		Collation struct{ Locale string }
	}
}

func (c collectionInfo) finding() shedlock.Finding {
	f := shedlock.Finding{Check: "collection", Severity: shedlock.Danger, Remedy: "Keep locks in an ordinary collection, created without options."}
	switch locale := c.Options.Collation.Locale; {
	case c.Type != "collection":
		f.Detail = fmt.Sprintf("%q is a %s, which cannot hold locks", c.Name, c.Type)
	case c.Options.Capped:
		f.Detail = fmt.Sprintf("%q is capped, so a new lock can push out a live one", c.Name)
	case locale != "":
		f.Severity = shedlock.Warning
		f.Detail = fmt.Sprintf("%q has collation %q, so names that differ only in case or accents may be one lock", c.Name, locale)
	default:
		return storeutil.Healthy(f.Check, "%q compares names byte for byte", c.Name)
	}
	return f
}

type indexInfo struct {
	Name   string
	Key    bson.M
	Unique bool
	TTL    *float64 `bson:"expireAfterSeconds"`
}

func (i indexInfo) finding() shedlock.Finding {
	f := shedlock.Finding{Check: "indexes", Severity: shedlock.Danger, Remedy: fmt.Sprintf("Drop the index %q.", i.Name)}
	switch {
	case i.TTL != nil && i.Key[untilField] != nil:
		f.Severity = shedlock.Warning
		f.Detail = fmt.Sprintf("TTL index %q deletes free locks and their last tick, which a late node may then run again", i.Name)
	case i.TTL != nil:
		f.Detail = fmt.Sprintf("TTL index %q can delete a live lock", i.Name)
	case i.Unique && i.Key["_id"] == nil:
		f.Detail = fmt.Sprintf("unique index %q can reject a lock for being like another", i.Name)
	default:
		f.Severity = shedlock.Healthy
	}
	return f
}

func unchecked(check string, err error) shedlock.Finding {
	return shedlock.Finding{Check: check, Severity: shedlock.Warning, Detail: "not checked: " + err.Error(),
		Remedy: "Check again as a user with the role read or readWrite, once the server answers."}
}
