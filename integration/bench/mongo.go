package main

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/shedlock-go/shedlock/integration/servers"
	_ "github.com/shedlock-go/shedlock/mongo"
)

func init() {
	targets = append(targets, &target{
		name: "mongodb", server: servers.Mongo, floor: 5,
		peers: []peer{{"ShedLock's statements", openMongoShedLock}},
	})
}

// mongoShedLock sends what Java's MongoLockProvider does, with its majority
// write concern. The driver's default pool of 100 lets the server flush many
// callers' writes together.
type mongoShedLock struct{ locks *mongo.Collection }

func openMongoShedLock(ctx context.Context, url string) (locker, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(url).SetWriteConcern(writeconcern.Majority()))
	if err != nil {
		return nil, err
	}
	return mongoShedLock{client.Database(servers.Database).Collection("peerLock")}, client.Ping(ctx, nil)
}

func (m mongoShedLock) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	now, id := time.Now(), bson.E{Key: "_id", Value: name}
	err := m.set(ctx,
		bson.D{id, {Key: "lockUntil", Value: bson.D{{Key: "$lte", Value: now}}}},
		bson.D{{Key: "lockUntil", Value: now.Add(lockTime)}, {Key: "lockedAt", Value: now}, {Key: "lockedBy", Value: "bench"}},
		true)
	if mongo.IsDuplicateKeyError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		return m.set(ctx, bson.D{id}, bson.D{{Key: "lockUntil", Value: time.Now()}}, false)
	}, nil
}

func (m mongoShedLock) set(ctx context.Context, filter, fields bson.D, upsert bool) error {
	opts := options.FindOneAndUpdate().SetUpsert(upsert).SetReturnDocument(options.After)
	return m.locks.FindOneAndUpdate(ctx, filter, bson.D{{Key: "$set", Value: fields}}, opts).Err()
}

func (m mongoShedLock) Close() error {
	return m.locks.Database().Client().Disconnect(context.Background())
}
