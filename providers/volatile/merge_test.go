package volatile

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/providers/rules"
)

func at(seconds int64) time.Time { return time.Unix(seconds, 0) }

var holder = Entry{Owner: "a", Token: at(90).UnixMicro(), Left: time.Minute, LastTick: at(80), OwnsTick: true, PreviousTick: at(70)}

func TestMergeInEitherOrder(t *testing.T) {
	now := rules.At(at(100))
	want := rules.Entry{Owner: "a", Token: holder.Token, Since: at(90), Until: at(160), LastTick: at(80), PreviousTick: at(70)}
	for name, other := range map[string]Entry{
		"nobody":                    {},
		"a node that skipped":       {LastTick: at(80)},
		"a node that lost the tick": {LastTick: at(80), TickOwner: "unknown"},
		"an earlier holder":         {Owner: "b", Token: at(70).UnixMicro(), LastTick: at(70)},
		"a pause that ended":        {Owner: "pause", Since: at(70), Left: time.Hour},
	} {
		for _, order := range [][2]Entry{{holder, other}, {other, holder}} {
			if got := order[1].Merge(order[0].Merge(rules.Entry{}, now), now); got != want {
				t.Errorf("with %s, %q first: got %+v, want %+v", name, order[0].Owner, got, want)
			}
		}
	}
}

func TestMergeKeepsWhatIsLater(t *testing.T) {
	successor := rules.Entry{Owner: "b", Since: at(96), Until: at(200), LastTick: at(95)}
	for name, c := range map[string]struct {
		stored rules.Entry
		entry  Entry
		want   rules.Entry
	}{
		"a later holder":  {successor, holder, successor},
		"an earlier tick": {successor, Entry{LastTick: at(80), TickOwner: "unknown"}, successor},
		"a later tick replaces the owner": {
			rules.Entry{Owner: "b", Since: at(1)},
			Entry{Owner: "a", LastTick: at(80), TickOwner: "unknown"},
			rules.Entry{Owner: "unknown", Released: true, LastTick: at(80), PreviousTick: at(80)},
		},
	} {
		if got := c.entry.Merge(c.stored, rules.At(at(100))); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
