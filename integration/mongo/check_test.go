package mongo_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
)

func (f *fixture) finds(check string, severity shedlock.Severity, detail string) {
	f.Helper()
	findings := f.Check(f.ctx)
	if !slices.ContainsFunc(findings, func(x shedlock.Finding) bool {
		return x.Check == check && x.Severity == severity && strings.Contains(x.Detail, detail)
	}) {
		f.Errorf("want %s of %s with %q, got %+v", severity, check, detail, findings)
	}
}

func (f *fixture) create(opts *options.CreateCollectionOptionsBuilder) {
	f.Helper()
	must(f.T, f.locks.Database().CreateCollection(f.ctx, f.locks.Name(), opts))
}

func TestCheck(t *testing.T) {
	t.Parallel()
	f := standalone(t)
	f.finds("collection", shedlock.Healthy, "does not exist")
	f.take("job")
	for _, finding := range executor(f.Provider).Doctor(f.ctx) {
		if finding.Severity == shedlock.Danger || finding.Severity == shedlock.Warning && finding.Check != "connection" {
			t.Errorf("a sound store has finding %+v", finding)
		}
	}
	_, err := f.locks.Indexes().CreateMany(f.ctx, []driver.IndexModel{
		{Keys: bson.M{"lockUntil": 1}, Options: options.Index().SetExpireAfterSeconds(0)},
		{Keys: bson.M{"lockedAt": 1}, Options: options.Index().SetExpireAfterSeconds(3600)},
		{Keys: bson.M{"lockedBy": 1}, Options: options.Index().SetUnique(true)},
	})
	must(t, err)
	f.finds("indexes", shedlock.Warning, `"lockUntil_1" deletes free locks`)
	f.finds("indexes", shedlock.Danger, `"lockedAt_1" can delete a live lock`)
	f.finds("indexes", shedlock.Danger, `unique index "lockedBy_1"`)

	f = standalone(t)
	f.create(options.CreateCollection().SetCapped(true).SetSizeInBytes(4096))
	f.finds("collection", shedlock.Danger, "capped")

	f = standalone(t)
	must(t, f.locks.Database().CreateView(f.ctx, f.locks.Name(), "other", bson.A{}))
	f.finds("collection", shedlock.Danger, "is a view")
}

func TestCaseBlindCollection(t *testing.T) {
	t.Parallel()
	f := standalone(t)
	f.create(options.CreateCollection().SetCollation(&options.Collation{Locale: "en", Strength: 2}))
	f.finds("collection", shedlock.Warning, "collation")

	exec := executor(f.Provider)
	var wins [10][2]bool
	var wg sync.WaitGroup
	for i := range wins {
		for j, stem := range []string{"report", "Report"} {
			wg.Go(func() {
				var err error
				c := shedlock.Config{Name: fmt.Sprint(stem, i), AtMostFor: long, AtLeastFor: long}
				if wins[i][j], err = exec.Run(f.ctx, c, func(context.Context) error { return nil }); err != nil {
					t.Error(err)
				}
			})
		}
	}
	wg.Wait()
	for i, pair := range wins {
		if pair[0] == pair[1] {
			t.Errorf("the spellings of name %d ran: %v", i, pair)
		}
	}
}
