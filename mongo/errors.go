package mongo

import (
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

// The server's error codes.
const (
	unauthorized   = 13
	maxTimeExpired = 50
)

var (
	transientCodes = []int{
		6, 7, 89, 9001, // a router lost its shard
		91, 11600, // shutdown
		134, 189, 10107, 11602, 13435, 13436, // an election
		24, maxTimeExpired, 64, 262, // time limits
		112, 11000, // a race between two writes
	}
	unsupportedCodes = []int{
		168, 17276, 40324, // an unknown operator, variable or stage
		115, 238, 303, 304, // what Cosmos DB, FerretDB and DocumentDB lack
	}
)

// errUndecided is for a call whose outcome the reply does not show.
var errUndecided = shedlock.Transient(errors.New("the call reached the server too late, or its record changed meanwhile"))

func hasCode(err error, codes ...int) bool {
	return slices.ContainsFunc(mongo.ErrorCodes(err), func(code int) bool { return slices.Contains(codes, code) })
}

// classify marks an error as transient unless the server or the client refused for good.
func classify(err error) error {
	permanent := func(code int) bool { return code != 0 && !slices.Contains(transientCodes, code) }
	switch {
	case hasCode(err, unsupportedCodes...):
		return unsupported(err)
	case err == nil, errors.Is(err, mongo.ErrClientDisconnected), slices.ContainsFunc(mongo.ErrorCodes(err), permanent):
		return err
	}
	return shedlock.Transient(err)
}

func unsupported(err error) error {
	return storeurl.Invalid("%w; locks need $$NOW, $facet, $merge and updates by pipeline, as in MongoDB 4.4 or later. "+
		"Services that imitate MongoDB, such as Amazon DocumentDB and Azure Cosmos DB, may lack them; use another store there", err)
}
