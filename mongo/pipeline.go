package mongo

import (
	"math"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// This file restates package rules in MongoDB's expressions, so that the server
// decides and writes in one step, by its own clock.

const (
	// now is the server's clock, in whole milliseconds and fixed for a command.
	now = "$$NOW"
	// epoch is the expiry of a lock that nobody has taken yet.
	epoch = bson.DateTime(0)
)

var (
	isLive = op("$gt", "$"+untilField, now)

	// isFree minds the types, because values of different types compare without
	// complaint. Only a date lies between two dates, and only null and numbers are
	// below a number.
	isFree = op("$and",
		op("$lte", "$"+untilField, now),
		op("$gte", "$"+untilField, bson.DateTime(math.MinInt64)),
		op("$eq", op("$type", op("$ifNull", "$"+tickField, epoch)), "date"),
		op("$lt", "$"+tokenField, int64(maxToken)),
	)

	// nextToken is above the last one, and at least the clock's microseconds.
	nextToken = op("$max", op("$add", op("$toLong", "$"+tokenField), 1), op("$multiply", op("$subtract", now, epoch), 1000))

	// fillNew is the stage that makes a free lock of the bare _id that an upsert
	// starts from. Java could never take one that has no expiry.
	fillNew = doc("$set", doc(untilField, op("$cond", op("$eq", "$$ROOT", doc("_id", "$_id")), epoch, "$"+untilField)))
)

// claiming restates rules.Acquire: when a claim wins its document, and what it
// then writes. No claim wins from deadline on, unless that is zero.
func claiming(cs []shedlock.Claim, deadline time.Time) (wins, fields bson.D) {
	names := storeutil.Map(cs, claimName)
	owner := perName(names, storeutil.Map(cs, func(c shedlock.Claim) string { return c.Owner }))
	length := perName(names, storeutil.Map(cs, func(c shedlock.Claim) int64 { return c.For.Milliseconds() }))
	tick := perName(names, storeutil.Map(cs, func(c shedlock.Claim) any { return dateOrNull(c.Tick) }))

	tickIsOpen := op("$and", op("$gt", tick, "$"+tickField), op("$lte", tick, op("$add", now, shedlock.MaxTickLead.Milliseconds())))
	conditions := []any{isFree, op("$or", op("$eq", tick, nil), tickIsOpen)}
	if !deadline.IsZero() {
		conditions = append(conditions, op("$lt", now, dateOrNull(deadline)))
	}
	return op("$and", conditions...), bson.D{
		{Key: untilField, Value: op("$add", now, length)},
		{Key: sinceField, Value: now},
		{Key: ownerField, Value: owner},
		{Key: tokenField, Value: nextToken},
		{Key: tokenOwnerField, Value: owner},
		{Key: previousTickField, Value: op("$ifNull", "$"+tickField, nil)},
		{Key: tickField, Value: op("$ifNull", tick, "$"+tickField)},
	}
}

// extending restates rules.Extend, for documents that still have their owners.
func extending(names []string, es []shedlock.Extension) (applies, fields bson.D) {
	length := perName(names, storeutil.Map(es, func(e shedlock.Extension) int64 { return e.For.Milliseconds() }))
	return isLive, doc(untilField, op("$max", "$"+untilField, op("$add", now, length)))
}

// releasing restates rules.Release, for documents that still have their owners.
func releasing(names []string, rs []shedlock.Release) (applies, fields bson.D) {
	hold := perName(names, storeutil.Map(rs, func(r shedlock.Release) int64 { return r.Hold.Milliseconds() }))
	abandons := perName(names, storeutil.Map(rs, func(r shedlock.Release) bool { return r.Abandon }))
	return op("$or", abandons, isLive), bson.D{
		{Key: untilField, Value: op("$add", now, hold)},
		{Key: tickField, Value: op("$cond", abandons, "$"+previousTickField, "$"+tickField)},
	}
}

// isAsSeen holds if the lock was not acquired since it was seen. Java's owner is
// only a host name, so the time counts too.
func isAsSeen(seen shedlock.Record) bson.D {
	sameOwner := op("$eq", op("$ifNull", "$"+ownerField, ""), literal(seen.Owner))
	if seen.Since.IsZero() {
		return sameOwner
	}
	return op("$and", sameOwner, op("$eq", "$"+sinceField, dateOrNull(seen.Since)))
}

// doc returns a document of one field.
func doc(key string, value any) bson.D { return bson.D{{Key: key, Value: value}} }

// op returns the expression that applies an operator, as in {$gt: [a, b]}.
func op(operator string, arguments ...any) bson.D { return doc(operator, bson.A(arguments)) }

// literal keeps text that starts with "$" from being read as a field's name.
func literal(value any) bson.D { return doc("$literal", value) }

func dateOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return bson.NewDateTimeFromTime(t)
}

// perName is the expression that gives values[i] for the document names[i]. The
// server turns the constant list of names into a hash table.
func perName[V comparable](names []string, values []V) bson.D {
	if !slices.ContainsFunc(values, func(v V) bool { return v != values[0] }) {
		return literal(values[0])
	}
	return op("$arrayElemAt", literal(values), op("$indexOfArray", literal(names), "$_id"))
}

// named is the filter for documents by name.
func named(names ...string) bson.D { return doc("_id", doc("$in", names)) }

// where adds an expression to a filter.
func where(filter, condition bson.D) bson.D {
	return append(filter, bson.E{Key: "$expr", Value: condition})
}

// setIf is the stage that sets fields if condition holds, and else changes nothing.
func setIf(condition, fields bson.D) bson.D {
	return doc("$replaceWith", op("$cond", condition, op("$mergeObjects", "$$ROOT", fields), "$$ROOT"))
}
