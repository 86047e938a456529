package mongo

import (
	"math"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

const (
	// now is the server's clock, in whole milliseconds and fixed for a command.
	now = "$$NOW"
	// never is the expiry of a lock that nobody has taken yet.
	never = bson.DateTime(0)
)

// The parts that are the same in every command are encoded once. The server
// parses them each time, at a cost for each operator that a lone call feels.
var (
	isLive = encode(op("$gt", bson.A{"$" + untilField, now}))

	// isFree minds the types, because values of different types compare without
	// complaint. Only a date lies between two dates, and only null and numbers are
	// below a number.
	isFree = encode(op("$and", bson.A{
		op("$lte", bson.A{"$" + untilField, now}),
		op("$gte", bson.A{"$" + untilField, bson.DateTime(math.MinInt64)}),
		op("$eq", bson.A{op("$type", op("$ifNull", bson.A{"$" + tickField, never})), "date"}),
		op("$lt", bson.A{"$" + tokenField, int64(maxToken)}),
	}))

	nextToken = encode(op("$max", bson.A{
		op("$add", bson.A{op("$toLong", "$"+tokenField), 1}),
		op("$multiply", bson.A{op("$subtract", bson.A{now, never}), 1000}),
	}))

	// isNew recognizes the bare _id that an upsert starts from.
	isNew = encode(op("$eq", bson.A{"$$ROOT", op("_id", "$_id")}))

	// fillNew makes a free lock of a new document. Java could never take one
	// that has no expiry.
	fillNew = encode(op("$set", op(untilField, op("$cond", bson.A{isNew, never, "$" + untilField}))))

	// gather turns any number of documents, even none, into one.
	gather = encode(op("$facet", op(foundField, bson.A{})))

	// withClock wraps the document of a reply.
	withClock = encode(bson.D{{Key: "_id", Value: 0}, {Key: foundField, Value: "$$ROOT"}, {Key: clockField, Value: now}})
)

// op returns a document of one field.
func op(key string, value any) bson.D { return bson.D{{Key: key, Value: value}} }

// literal keeps text that starts with "$" from being read as a field's name.
func literal(value any) any {
	switch v := value.(type) {
	case int64, bson.DateTime:
		return v
	case string:
		if !strings.HasPrefix(v, "$") {
			return v
		}
	}
	return op("$literal", value)
}

// orNull is a field's value for [setIf], which would pass over a missing one.
func orNull(field string) bson.D { return op("$ifNull", bson.A{"$" + field, nil}) }

func fromNow(milliseconds any) any {
	if milliseconds == int64(0) {
		return now
	}
	return op("$add", bson.A{now, milliseconds})
}

// oneOf is the filter for a field that has one of the values.
func oneOf(values []string) any {
	if len(values) == 1 {
		return values[0]
	}
	return op("$in", values)
}

// named is the stage that selects documents by name.
func named(names ...string) bson.D { return op("$match", op("_id", oneOf(names))) }

// setIf is the stage that sets fields if condition holds, and else changes nothing.
func setIf(condition any, fields bson.D) bson.D {
	return op("$replaceWith", op("$cond", bson.A{condition, op("$mergeObjects", bson.A{"$$ROOT", fields}), "$$ROOT"}))
}

// updateAll is the statement that passes all that filter matches through pipeline.
func updateAll(filter bson.D, pipeline bson.A) bson.D {
	return bson.D{{Key: "q", Value: filter}, {Key: "u", Value: pipeline}, {Key: "multi", Value: true}}
}

// column returns one value of each call.
func column[C, V any](calls []C, value func(C) V) []V {
	values := make([]V, len(calls))
	for i, c := range calls {
		values[i] = value(c)
	}
	return values
}

// perName is the expression that gives values[i] for the document names[i]. The
// server turns the constant list of names into a hash table.
func perName[V string | int64 | bson.DateTime](names []string, values []V) any {
	if !slices.ContainsFunc(values, func(v V) bool { return v != values[0] }) {
		return literal(values[0])
	}
	return op("$arrayElemAt", bson.A{literal(values), op("$indexOfArray", bson.A{literal(names), "$_id"})})
}

func nameOfClaim(c shedlock.Claim) string { return c.Name }

// ticksOf returns the expression for the claims' ticks. Either all have one, or
// none has and it is nil.
func ticksOf(names []string, cs []shedlock.Claim) any {
	if cs[0].Tick.IsZero() {
		return nil
	}
	return perName(names, column(cs, func(c shedlock.Claim) bson.DateTime { return bson.NewDateTimeFromTime(c.Tick) }))
}

// mayTake is the expression for whether [shedlock.Claim.Judge] grants a claim
// with tick, which may be nil.
func mayTake(tick any) any {
	if tick == nil {
		return isFree
	}
	return op("$and", bson.A{
		isFree,
		op("$gt", bson.A{tick, "$" + tickField}),
		op("$lte", bson.A{tick, fromNow(shedlock.MaxTickLead.Milliseconds())}),
	})
}

// taken returns the fields that a winner writes.
func taken(names []string, cs []shedlock.Claim, tick any) bson.D {
	owner := perName(names, column(cs, func(c shedlock.Claim) string { return c.Owner }))
	fields := bson.D{
		{Key: untilField, Value: fromNow(perName(names, column(cs, func(c shedlock.Claim) int64 { return c.For.Milliseconds() })))},
		{Key: sinceField, Value: now},
		{Key: ownerField, Value: owner},
		{Key: tokenField, Value: nextToken},
		{Key: tokenOwnerField, Value: owner},
		{Key: previousTickField, Value: orNull(tickField)},
	}
	if tick != nil {
		fields = append(fields, bson.E{Key: tickField, Value: tick})
	}
	return fields
}

// takeIfFree is the pipeline that decides one claim.
func takeIfFree(c shedlock.Claim) bson.A {
	names, cs := []string{c.Name}, []shedlock.Claim{c}
	tick := ticksOf(names, cs)
	if tick == nil {
		return bson.A{setIf(op("$or", bson.A{isFree, isNew}), taken(names, cs, nil))}
	}
	return bson.A{fillNew, setIf(mayTake(tick), taken(names, cs, tick))}
}

// takeAllFree is the statement that decides claims on existing documents. Either
// all have a tick or none has.
func takeAllFree(cs []shedlock.Claim) bson.D {
	names := column(cs, nameOfClaim)
	tick := ticksOf(names, cs)
	filter := bson.D{{Key: "_id", Value: oneOf(names)}, {Key: "$expr", Value: mayTake(tick)}}
	return updateAll(filter, bson.A{op("$set", taken(names, cs, tick))})
}

// takeAllNew is the pipeline that decides claims on names that have no document.
// Either all have a tick or none has. An insert would fail where another node
// is first, and upserts take several times as long.
func takeAllNew(cs []shedlock.Claim, collection string) bson.A {
	names := column(cs, nameOfClaim)
	tick := ticksOf(names, cs)
	return bson.A{
		named(names...), gather,
		op("$project", op("_id", op("$setDifference", bson.A{literal(names), "$" + foundField + "._id"}))),
		op("$unwind", "$_id"), fillNew,
		op("$match", op("$expr", mayTake(tick))),
		op("$set", taken(names, cs, tick)),
		op("$merge", bson.D{{Key: "into", Value: collection}, {Key: "whenMatched", Value: "keepExisting"}}),
	}
}
