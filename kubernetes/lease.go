package kubernetes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shedlock-go/shedlock/providers/rules"
)

// kindLabel tells the Leases of locks from those of run records.
const (
	kindLabel = "shedlock/kind"
	kindLock  = "lock"
	kindRuns  = "runs"
)

// The annotations.
const (
	keyName         = "shedlock/name"
	keyVersion      = "shedlock/version"
	keyOwner        = "shedlock/owner"
	keyUntil        = "shedlock/until"
	keyToken        = "shedlock/token"
	keyLastTick     = "shedlock/last-tick"
	keyPreviousTick = "shedlock/previous-tick"
	keyRuns         = "shedlock/runs"
)

const maxSlug = 63

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// objectName returns the name of the Lease of that kind for a lock's name:
//
//	daily-report  shedlock-daily-report
//	Daily Report  shedlock-daily-report.HASH
//
// A name that is kept as it is has no dot, so it cannot meet one with a hash.
func objectName(kind, name string) string {
	slug := notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	slug = strings.Trim(slug[:min(len(slug), maxSlug)], "-")
	if slug != name {
		sum := sha256.Sum256([]byte(name))
		if slug == "" {
			slug = "x"
		}
		slug = fmt.Sprintf("%s.%x", slug, sum[:16])
	}
	if kind == kindRuns {
		return "shedlock.runs-" + slug
	}
	return "shedlock-" + slug
}

// successor returns the Lease that is to replace old or, if that is nil, a new one.
func successor(old *lease, kind, name string) *lease {
	l := &lease{}
	if old != nil {
		l = old.DeepCopy()
	}
	l.Name = objectName(kind, name)
	// One empty entry turns off the tracking of fields, which only server-side apply
	// needs and which costs the server time on each write.
	l.ManagedFields = []meta.ManagedFieldsEntry{{}}
	meta.SetMetaDataLabel(&l.ObjectMeta, kindLabel, kind)
	meta.SetMetaDataAnnotation(&l.ObjectMeta, keyName, name)
	// The server keeps the resourceVersion if a write changes nothing, and would then
	// still accept an earlier write that is on its way.
	meta.SetMetaDataAnnotation(&l.ObjectMeta, keyVersion, strconv.FormatInt(1+rand.Int64N(math.MaxInt64), 10))
	return l
}

// encode returns the successor of old that stores e, as of now.
func encode(old *lease, name string, e rules.Entry, now time.Time) *lease {
	l := successor(old, kindLock, name)
	if previous := l.Annotations[keyOwner]; previous != e.Owner {
		var transitions int32
		if n := l.Spec.LeaseTransitions; n != nil {
			transitions = min(*n, math.MaxInt32-1) + 1
		}
		l.Spec.LeaseTransitions = &transitions
	}
	l.Spec.HolderIdentity = &e.Owner
	if e.Released {
		l.Spec.HolderIdentity = nil
	}
	l.Spec.AcquireTime, l.Spec.RenewTime = new(meta.NewMicroTime(e.Since)), new(meta.NewMicroTime(now))
	l.Spec.LeaseDurationSeconds = new(int32(min(max(math.Ceil(e.Until.Sub(now).Seconds()), 1), math.MaxInt32)))

	l.Annotations[keyOwner], l.Annotations[keyToken] = e.Owner, strconv.FormatInt(e.Token, 10)
	for key, t := range map[string]time.Time{keyUntil: e.Until, keyLastTick: e.LastTick, keyPreviousTick: e.PreviousTick} {
		if t.IsZero() {
			delete(l.Annotations, key)
		} else {
			l.Annotations[key] = t.UTC().Format(time.RFC3339Nano)
		}
	}
	return l
}

// decode returns the lock that l stores.
func decode(l *lease) (item, error) {
	name, err := lockName(l, kindLock)
	if err != nil {
		return item{}, err
	}
	e := rules.Entry{Owner: l.Annotations[keyOwner], Released: l.Spec.HolderIdentity == nil || *l.Spec.HolderIdentity == ""}
	if l.Spec.AcquireTime != nil {
		e.Since = l.Spec.AcquireTime.UTC()
	}
	if e.Token, err = strconv.ParseInt(l.Annotations[keyToken], 10, 64); err != nil {
		return item{}, damaged(l, keyToken, err)
	}
	for key, t := range map[string]*time.Time{keyUntil: &e.Until, keyLastTick: &e.LastTick, keyPreviousTick: &e.PreviousTick} {
		// A lock with a holder must say when it ends.
		if text, found := l.Annotations[key]; found || key == keyUntil && !e.Released {
			if *t, err = time.Parse(time.RFC3339Nano, text); err != nil {
				return item{}, damaged(l, key, err)
			}
		}
	}
	return item{Name: name, Entry: e, Version: l}, nil
}

// decodeRun returns the run record that l stores.
func decodeRun(l *lease) (data string, version int64, err error) {
	if _, err := lockName(l, kindRuns); err != nil {
		return "", 0, err
	}
	if version, err = strconv.ParseInt(l.Annotations[keyVersion], 10, 64); err != nil {
		return "", 0, damaged(l, keyVersion, err)
	}
	return l.Annotations[keyRuns], version, nil
}

// lockName returns the name of the lock that l belongs to. Another program's Lease
// is an error, so that it is never overwritten.
func lockName(l *lease, kind string) (string, error) {
	name := l.Annotations[keyName]
	if name == "" || objectName(kind, name) != l.Name {
		return "", damaged(l, keyName, errors.New("it is missing or names another lock"))
	}
	return name, nil
}

func damaged(l *lease, key string, err error) error {
	return fmt.Errorf("lease %s/%s is damaged or another program's: annotation %s: %w; delete the Lease, or rename the lock", l.Namespace, l.Name, key, err)
}
