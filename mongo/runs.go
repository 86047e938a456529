package mongo

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// dataField holds a run record's text. Its version is in stampField.
const dataField = "data"

func (p *Provider) runsCollection() string { return p.collection + "Runs" }

// ReadRuns implements [shedlock.RunStore].
func (p *Provider) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	r, err := p.readNamed(ctx, p.runsCollection(), written{}, names)
	if err != nil {
		return nil, p.runsError(err)
	}
	found := r.byName()
	return storeutil.Map(names, func(name string) shedlock.RunRecord {
		record := shedlock.RunRecord{Name: name}
		record.Version, _ = found[name].Lookup(stampField).Int64OK()
		record.Data, _ = found[name].Lookup(dataField).StringValueOK()
		return record
	}), nil
}

// SwapRuns implements [shedlock.RunStore].
func (p *Provider) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	var writes, deletions []int
	for i, r := range records {
		if r.Data == "" {
			deletions = append(deletions, i)
		} else {
			writes = append(writes, i)
		}
	}
	at := func(i int) shedlock.RunRecord { return records[i] }
	stored, err := p.writeRuns(ctx, storeutil.Map(writes, at))
	if err != nil {
		return nil, p.runsError(err)
	}
	emptied := storeutil.Map(deletions, at)
	deleted, err := p.deleteEach(ctx, p.runsCollection(), storeutil.Map(emptied, runName), storeutil.Map(emptied, hasVersion))
	if err != nil {
		return nil, p.runsError(err)
	}
	swapped := make([]bool, len(records))
	for n, i := range writes {
		swapped[i] = stored[n]
	}
	for n, i := range deletions {
		swapped[i] = deleted[n]
	}
	return swapped, nil
}

func runName(r shedlock.RunRecord) string { return r.Name }

func hasVersion(r shedlock.RunRecord) bson.D {
	return bson.D{{Key: "_id", Value: r.Name}, {Key: stampField, Value: r.Version}}
}

func (p *Provider) writeRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	if len(records) == 0 {
		return nil, nil
	}
	stamp := newStamp()
	w, err := p.update(ctx, p.runsCollection(), storeutil.Map(records, func(r shedlock.RunRecord) bson.D {
		if r.Version != 0 {
			fields := bson.D{{Key: dataField, Value: r.Data}, {Key: stampField, Value: stamp}}
			return bson.D{{Key: "q", Value: hasVersion(r)}, {Key: "u", Value: doc("$set", fields)}}
		}
		// A document whose stamp is damaged reads as version zero, and is replaced.
		create := setIf(op("$ne", op("$type", "$"+stampField), "long"), bson.D{{Key: dataField, Value: literal(r.Data)}, {Key: stampField, Value: stamp}})
		return bson.D{{Key: "q", Value: doc("_id", r.Name)}, {Key: "u", Value: bson.A{create}}, {Key: "upsert", Value: true}}
	})...)
	if err != nil {
		return nil, err
	}
	errs, err := p.whichChanged(ctx, p.runsCollection(), storeutil.Map(records, runName), stamp, w)
	if err == nil && errors.Is(errors.Join(errs...), errUndecided) {
		err = errUndecided
	}
	return storeutil.Map(errs, func(err error) bool { return err == nil }), err
}

// runsError allows for a user who has rights to the locks alone.
func (p *Provider) runsError(err error) error {
	if hasCode(err, unauthorized) {
		return fmt.Errorf("%w: to keep run records, MongoDB's user needs find, insert, update and remove on the collection %q", errors.ErrUnsupported, p.runsCollection())
	}
	return err
}
