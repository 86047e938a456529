package mongo

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

const (
	// now is the server's clock, in whole milliseconds and fixed for a command.
	now = "$$NOW"
	// never is the expiry of a lock that nobody has taken yet.
	never = bson.DateTime(0)
)

// The parts that are the same in every command are encoded once.
var (
	isLive = encode(op("$gt", bson.A{"$" + untilField, now}))

	// isFree spells out the types, because values of different types compare
	// without complaint. Of those, only null and numbers are below a number.
	isFree = encode(op("$and", bson.A{
		op("$lte", bson.A{"$" + untilField, now}),
		op("$eq", bson.A{op("$type", "$"+untilField), "date"}),
		op("$eq", bson.A{op("$type", op("$ifNull", bson.A{"$" + tickField, never})), "date"}),
		op("$lt", bson.A{"$" + tokenField, int64(maxToken)}),
	}))

	nextToken = encode(op("$max", bson.A{
		op("$add", bson.A{op("$toLong", "$"+tokenField), 1}),
		op("$multiply", bson.A{op("$toLong", now), 1000}),
	}))

	// fillNew makes a free lock of the bare _id that an upsert starts from. Java
	// could never take a document without an expiry.
	fillNew = encode(op("$set", op(untilField, op("$cond", bson.A{
		op("$eq", bson.A{"$$ROOT", op("_id", "$_id")}), never, "$" + untilField,
	}))))

	withClock = encode(bson.D{
		{Key: untilField, Value: 1}, {Key: ownerField, Value: 1},
		{Key: tokenField, Value: 1}, {Key: tokenOwnerField, Value: 1},
		{Key: tickField, Value: 1}, {Key: previousTickField, Value: 1},
		{Key: clockField, Value: now},
	})
)

func encode(d bson.D) bson.Raw {
	raw, err := bson.Marshal(d)
	if err != nil {
		panic(err) // Only constants are encoded.
	}
	return raw
}

// op returns a document of one field.
func op(key string, value any) bson.D { return bson.D{{Key: key, Value: value}} }

// literal keeps text that starts with "$" from being read as a field's name.
func literal(value any) bson.D { return op("$literal", value) }

func fromNow(milliseconds any) bson.D { return op("$add", bson.A{now, milliseconds}) }

// oneOf is the filter for a field that has one of the values.
func oneOf(values []string) any {
	if len(values) == 1 {
		return values[0]
	}
	return op("$in", values)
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
func perName[V comparable](names []string, values []V) bson.D {
	if !slices.ContainsFunc(values, func(v V) bool { return v != values[0] }) {
		return literal(values[0])
	}
	return op("$arrayElemAt", bson.A{literal(values), op("$indexOfArray", bson.A{literal(names), "$_id"})})
}

func nameOfClaim(c shedlock.Claim) string { return c.Name }

// ticksOf returns the expression for the claims' ticks. Either all have one, or
// none has and it is nil.
func ticksOf(names []string, cs []shedlock.Claim) bson.D {
	if cs[0].Tick.IsZero() {
		return nil
	}
	return perName(names, column(cs, func(c shedlock.Claim) bson.DateTime { return bson.NewDateTimeFromTime(c.Tick) }))
}

// mayTake is the expression for whether [shedlock.Claim.Judge] grants a claim
// with tick, which may be nil.
func mayTake(tick bson.D) any {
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
func taken(names []string, cs []shedlock.Claim, tick bson.D) bson.D {
	owner := perName(names, column(cs, func(c shedlock.Claim) string { return c.Owner }))
	fields := bson.D{
		{Key: untilField, Value: fromNow(perName(names, column(cs, func(c shedlock.Claim) int64 { return c.For.Milliseconds() })))},
		{Key: sinceField, Value: now},
		{Key: ownerField, Value: owner},
		{Key: tokenField, Value: nextToken},
		{Key: tokenOwnerField, Value: owner},
		{Key: previousTickField, Value: "$" + tickField},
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
	won := op("$mergeObjects", bson.A{"$$ROOT", taken(names, cs, tick)})
	return bson.A{fillNew, op("$replaceWith", op("$cond", bson.A{mayTake(tick), won, "$$ROOT"}))}
}

// takeAllFree is the statement that decides claims on existing documents. Either
// all have a tick or none has.
func takeAllFree(cs []shedlock.Claim) bson.D {
	names := column(cs, nameOfClaim)
	tick := ticksOf(names, cs)
	filter := bson.D{{Key: "_id", Value: oneOf(names)}, {Key: "$expr", Value: mayTake(tick)}}
	return updateAll(filter, bson.A{op("$set", taken(names, cs, tick))})
}
