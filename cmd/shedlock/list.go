package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
)

const (
	// listChunk is how many locks are sorted and printed at a time.
	listChunk = 1000
	// unlimited is the time left above which a lock counts as having no end, like
	// one that is held until the year 9999.
	unlimited = 50 * 365 * 24 * time.Hour
)

func newList(store *storeFlag) *cobra.Command {
	var asJSON bool
	var prefix string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show who holds which lock",
		Long: `List shows each lock that the store has a record of, Java's too: whether it is
held, paused or free, its holder or last holder, since when, the time left and
the last tick, as far as the store keeps them. Times are in UTC.

Locks are sorted by name a thousand at a time, so that any number can be listed.`,
		Example: `  shedlock list
  shedlock list --prefix billing- --json | jq -r '.[] | select(.held) | .name'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				records := exec.List(cmd.Context(), prefix)
				if asJSON {
					return listJSON(stdout, records)
				}
				return listTable(stdout, records)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	cmd.Flags().StringVar(&prefix, "prefix", "", "only names that start with this `text`")
	return cmd
}

// inChunks calls print at least once unless records fails first, and for all
// that came before a failure.
func inChunks(records iter.Seq2[shedlock.Record, error], print func([]shedlock.Record) error) error {
	var chunk []shedlock.Record
	flush := func() error {
		slices.SortFunc(chunk, func(a, b shedlock.Record) int { return strings.Compare(a.Name, b.Name) })
		err := print(chunk)
		chunk = chunk[:0]
		return err
	}
	for r, err := range records {
		switch {
		case err != nil && len(chunk) > 0:
			return cmp.Or(flush(), err)
		case err != nil:
			return err
		}
		if chunk = append(chunk, r); len(chunk) == listChunk {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func listTable(w io.Writer, records iter.Seq2[shedlock.Record, error]) error {
	var t table
	t.add("NAME", "STATE", "OWNER", "SINCE", "LEFT", "LAST TICK")
	return inChunks(records, func(chunk []shedlock.Record) error {
		for _, r := range chunk {
			state := "free"
			if r.Paused() {
				state = "paused"
			} else if r.Held {
				state = "held"
			}
			t.add(r.Name, state, cmp.Or(r.Owner, "-"), stamp(r.Since.Truncate(time.Second)), timeLeft(r.Left), stamp(r.LastTick))
		}
		return t.flush(w)
	})
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func timeLeft(d time.Duration) string {
	switch {
	case d <= 0:
		return "-"
	case d > unlimited:
		return "unlimited"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// A listedLock is the JSON form of a record.
type listedLock struct {
	Name     string `json:"name"`
	Held     bool   `json:"held"`
	Paused   bool   `json:"paused"`
	Owner    string `json:"owner"`
	Since    string `json:"since,omitempty"`
	LeftMS   int64  `json:"left_ms,omitempty"`
	LastTick string `json:"last_tick,omitempty"`
	Token    int64  `json:"token,omitempty"`
}

// listJSON leaves the array open after a failure, so that no reader takes a
// part for the whole.
func listJSON(w io.Writer, records iter.Seq2[shedlock.Record, error]) error {
	var b bytes.Buffer
	b.WriteString("[")
	separator := "\n"
	err := inChunks(records, func(chunk []shedlock.Record) error {
		for _, r := range chunk {
			l := listedLock{Name: r.Name, Held: r.Held, Paused: r.Paused(), Owner: r.Owner, LeftMS: r.Left.Milliseconds(), Token: r.Token}
			if !r.Since.IsZero() {
				l.Since = stamp(r.Since)
			}
			if !r.LastTick.IsZero() {
				l.LastTick = stamp(r.LastTick)
			}
			line, err := json.Marshal(l)
			if err != nil {
				return err
			}
			b.WriteString(separator)
			b.Write(line)
			separator = ",\n"
		}
		_, err := b.WriteTo(w)
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, "\n]\n")
	}
	return err
}
