package servers

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const mongoSetName = "rs0"

// MongoReplicaSet is three members that hold data, without a password. They
// notice a dead primary within five seconds. Arguments go to every member.
var MongoReplicaSet = &Store{Name: "mongo-replica-set", local: startMongoSet}

func startMongoSet(ctx context.Context, s *Server, args []string) error {
	for range 3 {
		m, err := newServer(Mongo)
		if err != nil {
			return err
		}
		m.URL += "?directConnection=true"
		s.Members = append(s.Members, m)
	}
	args = append([]string{"--replSet", mongoSetName, "--oplogSize", "256"}, args...)
	if err := each(s.Members, func(_ int, m *Server) error { return startMongo(ctx, m, args) }); err != nil {
		return err
	}
	var addrs, members []string
	for i, m := range s.Members {
		addrs = append(addrs, m.Addr)
		members = append(members, bsonNested(bsonObject, strconv.Itoa(i), bsonInt("_id", i), bsonString("host", m.Addr)))
	}
	s.Addr = addrs[0]
	s.URL = Mongo.url(strings.Join(addrs, ",")) + "?replicaSet=" + mongoSetName

	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	initiate := bsonNested(bsonObject, "replSetInitiate",
		bsonString("_id", mongoSetName),
		bsonNested(bsonArray, "members", members...),
		bsonNested(bsonObject, "settings", bsonInt("electionTimeoutMillis", 5000), bsonInt("heartbeatIntervalMillis", 500)),
	)
	for {
		// Both are refused when they are not due. The second saves waiting for an election.
		_, _ = mongoAsk(s.Addr, initiate)
		_, _ = mongoAsk(s.Addr, bsonInt("replSetStepUp", 1))
		err := each(s.Members, func(_ int, m *Server) error { return mongoInSet(m.Addr) })
		if err == nil {
			_, err = MongoPrimary(ctx, s)
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("the members do not form a set: %w", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// MongoPrimary waits until a member of a [MongoReplicaSet] takes writes, and
// returns it.
func MongoPrimary(ctx context.Context, s *Server) (*Server, error) {
	for {
		for _, m := range s.Members {
			if mongoIsPrimary(m.Addr) == nil {
				return m, nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the replica set has no primary: %w", ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

var (
	mongoIsPrimary = mongoSays("isWritablePrimary\x00\x01")
	// mongoInSet wants a primary, or a secondary that knows one.
	mongoInSet = mongoSays("(?s)isWritablePrimary\x00\x01|secondary\x00\x01.*\x02primary\x00")
)

// mongoSays makes a probe that wants pattern in the reply to hello. Unlike
// [answers], it fails at once on another reply.
func mongoSays(pattern string) probe {
	want := regexp.MustCompile(pattern)
	return func(addr string) error {
		reply, err := mongoAsk(addr, bsonInt("hello", 1))
		if err == nil && !want.Match(reply) {
			return fmt.Errorf("%s says %q", addr, reply)
		}
		return err
	}
}

// mongoAsk sends a command of one field to the admin database.
func mongoAsk(addr, field string) ([]byte, error) {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	const opMsg = 2013
	message := int32LE(1) + int32LE(0) + int32LE(opMsg) + int32LE(0) + "\x00" + bsonDocument(field, bsonString("$db", "admin"))
	_, err = io.WriteString(conn, int32LE(4+len(message))+message)
	var size uint32
	err = errors.Join(err, conn.SetDeadline(time.Now().Add(3*time.Second)), binary.Read(conn, binary.LittleEndian, &size))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(conn, int64(size)-4))
}

// The little of BSON that starting a set takes.
const bsonObject, bsonArray = "\x03", "\x04"

func int32LE(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func bsonInt(key string, n int) string { return "\x10" + key + "\x00" + int32LE(n) }

func bsonString(key, s string) string { return "\x02" + key + "\x00" + int32LE(len(s)+1) + s + "\x00" }

func bsonNested(kind, key string, fields ...string) string {
	return kind + key + "\x00" + bsonDocument(fields...)
}

func bsonDocument(fields ...string) string {
	body := strings.Join(fields, "")
	return int32LE(len(body)+5) + body + "\x00"
}
