package kubernetes

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
)

const pageSize = "500"

// A store is a cas.Store, cas.Deleter and cas.RunStore over Leases.
type store struct{ *client }

// Traits allows for the holder and the next taker, who each know the server's
// time only to a second and a round trip.
func (store) Traits() shedlock.Traits { return shedlock.Traits{Slack: 3 * time.Second} }

func (s store) Now() (rules.Now, bool) { return s.clock.Now() }

func (s store) Get(ctx context.Context, name string) (item, error) {
	l, err := s.get(ctx, objectName(kindLock, name))
	if l == nil {
		return item{Name: name}, err
	}
	return decode(l)
}

func (s store) Create(ctx context.Context, name string, e rules.Entry) (item, error) {
	return s.Swap(ctx, name, e, nil)
}

func (s store) Swap(ctx context.Context, name string, e rules.Entry, old *lease) (item, error) {
	// The time was known when e was decided, and is here only for readers.
	now, _ := s.Now()
	l, err := s.put(ctx, encode(old, name, e, now.Likely))
	if err != nil {
		return item{}, err
	}
	return decode(l)
}

// List reads every lock whatever the prefix, as Leases cannot be selected by one. A
// damaged lock is an error after all others were listed.
func (s store) List(ctx context.Context, prefix string, page func([]item) error) error {
	var damage error
	for next := ""; ; {
		var list coordination.LeaseList
		request := s.leases(http.MethodGet).Param("labelSelector", kindLabel+"="+kindLock).Param("limit", pageSize).Param("continue", next)
		if err := s.call(ctx, "list", request, &list); err != nil {
			return err
		}
		var items []item
		for i := range list.Items {
			if l := &list.Items[i]; strings.HasPrefix(l.Annotations[keyName], prefix) {
				it, err := decode(l)
				if damage = cmp.Or(damage, err); err == nil {
					items = append(items, it)
				}
			}
		}
		if err := page(items); err != nil {
			return err
		}
		if next = list.Continue; next == "" {
			return damage
		}
	}
}

func (s store) Delete(ctx context.Context, _ string, old *lease) error {
	options := &meta.DeleteOptions{Preconditions: &meta.Preconditions{UID: &old.UID, ResourceVersion: &old.ResourceVersion}}
	err := s.call(ctx, "delete", s.leases(http.MethodDelete).Name(old.Name).Body(options), nil)
	if apierrors.IsConflict(err) || isMissing(err) {
		return cas.ErrConflict
	}
	return err
}

func (s store) GetRun(ctx context.Context, name string) (data string, version int64, err error) {
	_, data, version, err = s.getRun(ctx, name)
	return data, version, err
}

// SwapRun reads the record again, since a conditional write needs the Lease's UID.
func (s store) SwapRun(ctx context.Context, r shedlock.RunRecord) error {
	old, _, version, err := s.getRun(ctx, r.Name)
	switch {
	case err != nil:
		return err
	case version != r.Version:
		return cas.ErrConflict
	case r.Data != "":
		l := successor(old, kindRuns, r.Name)
		l.Annotations[keyRuns] = r.Data
		_, err = s.put(ctx, l)
	case old != nil:
		err = s.Delete(ctx, r.Name, old)
	}
	return err
}

func (s store) getRun(ctx context.Context, name string) (l *lease, data string, version int64, err error) {
	if l, err = s.get(ctx, objectName(kindRuns, name)); l != nil {
		data, version, err = decodeRun(l)
	}
	return l, data, version, err
}

// get returns a Lease, or nil if there is none. A read that names no
// resourceVersion sees every completed write.
func (s store) get(ctx context.Context, object string) (*lease, error) {
	var l lease
	err := s.call(ctx, "get", s.leases(http.MethodGet).Name(object), &l)
	if isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &l, nil
}

// put creates l or, if it has a UID, replaces the Lease that has that UID and its
// resourceVersion. The resourceVersion alone would not do: the server answers an
// update of a deleted Lease by creating it.
func (s store) put(ctx context.Context, l *lease) (*lease, error) {
	verb, request := "create", s.leases(http.MethodPost)
	if l.UID != "" {
		verb, request = "update", s.leases(http.MethodPut).Name(l.Name)
	}
	var stored lease
	err := s.call(ctx, verb, request.Body(l), &stored)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil, cas.ErrConflict
	}
	return &stored, err
}

// isMissing tells the API server's "not found" from that of any other web server.
func isMissing(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}
