package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A run record is a node whose data is a random version, a newline and the text.
// A child that is named after the version guards each write: the node's own
// version would start again after a deletion.

func (s *store) runPath(name string) string {
	// The prefix keeps "." and ".." from being special.
	return s.base + "/" + runsNode + "/=" + url.PathEscape(name)
}

// ReadRuns implements [shedlock.RunStore].
func (p *Provider) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	return storeutil.Await(ctx, func() ([]shedlock.RunRecord, error) {
		if err := p.store.catchUp(ctx); err != nil {
			return nil, err
		}
		return p.runs.ReadRuns(ctx, names)
	})
}

// GetRun relies on [Provider.ReadRuns] to catch up and to return when ctx ends.
func (s *store) GetRun(ctx context.Context, name string) (data string, version int64, err error) {
	if err := ctx.Err(); err != nil {
		return "", 0, err
	}
	at := s.runPath(name)
	stored, _, err := s.conn.Get(at)
	if errors.Is(err, zk.ErrNoNode) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, nodeError(at, err)
	}
	head, data, _ := strings.Cut(string(stored), "\n")
	if version, err = strconv.ParseInt(head, 10, 64); err == nil && version > 0 {
		return data, version, nil
	}
	// The data is damaged. With the child's version, the caller can replace it.
	children, _, err := s.conn.Children(at)
	if err != nil {
		return "", 0, nodeError(at, err)
	}
	if version, err = strconv.ParseInt(strings.Join(children, ","), 10, 64); err != nil || version <= 0 {
		return "", 0, fmt.Errorf("node %s is no run record; delete it with deleteall", at)
	}
	return string(stored), version, nil
}

func (s *store) SwapRun(ctx context.Context, r shedlock.RunRecord) error {
	at := s.runPath(r.Name)
	var ops []any
	if r.Version == 0 {
		ops = append(ops, &zk.CreateRequest{Path: at, Acl: s.acl})
	} else {
		ops = append(ops, &zk.DeleteRequest{Path: fmt.Sprint(at, "/", r.Version), Version: -1})
	}
	if r.Data == "" {
		ops = append(ops, &zk.DeleteRequest{Path: at, Version: -1})
	} else {
		version := strconv.FormatInt(1+rand.Int64N(math.MaxInt64), 10)
		ops = append(ops,
			&zk.CreateRequest{Path: at + "/" + version, Acl: anyone},
			&zk.SetDataRequest{Path: at, Data: []byte(version + "\n" + r.Data), Version: -1})
	}
	err := s.multi(ctx, ops...)
	if r.Version == 0 && errors.Is(err, zk.ErrNoNode) {
		if _, err := storeutil.Await(ctx, func() (struct{}, error) { return struct{}{}, s.ensure(ctx, s.base+"/"+runsNode) }); err != nil {
			return err
		}
		err = s.multi(ctx, ops...)
	}
	return writeError(at, err)
}
