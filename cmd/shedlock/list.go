package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
)

// listChunk is how many locks are sorted and printed at a time.
const listChunk = 1000

func newList(store *storeFlag) *cobra.Command {
	var asJSON bool
	var prefix string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show who holds which lock",
		Long: `List shows each lock that the store has a record of, Java's too: its state, its
holder or last holder, since when, the time left, the last tick and how the last
run ended, as far as the store keeps them. Times are in UTC.

A lock is free, held while a task may be running, waiting while it is kept after
a run, paused, or pausing while a pause waits for a run.

Locks are sorted by name a thousand at a time, so that any number can be listed.`,
		Example: `  shedlock list
  shedlock list --prefix billing- --json | jq -r '.[] | select(.held) | .name'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				records := exec.ListStatus(cmd.Context(), prefix)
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
func inChunks(records iter.Seq2[shedlock.Status, error], print func([]shedlock.Status) error) error {
	var chunk []shedlock.Status
	flush := func() error {
		slices.SortFunc(chunk, func(a, b shedlock.Status) int { return strings.Compare(a.Name, b.Name) })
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
		if r.RunsErr != nil && !errors.Is(r.RunsErr, errors.ErrUnsupported) {
			printError(r.RunsErr)
		}
		if chunk = append(chunk, r); len(chunk) == listChunk {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func listTable(w io.Writer, records iter.Seq2[shedlock.Status, error]) error {
	var t table
	t.add("NAME", "STATE", "OWNER", "SINCE", "LEFT", "LAST TICK", "LAST OUTCOME", "REASON")
	return inChunks(records, func(chunk []shedlock.Status) error {
		for _, s := range chunk {
			left := timeLeft(s.Left)
			if endless(s) {
				left = "unlimited"
			}
			t.add(s.Name, state(s), cmp.Or(s.Owner, "-"), stamp(s.Since.Truncate(time.Second)), left, stamp(s.LastTick),
				cmp.Or(lastOutcome(s), "-"), cmp.Or(pauseReason(s), "-"))
		}
		return t.flush(w)
	})
}

// A listedLock is the JSON form of a lock's status.
type listedLock struct {
	Name        string `json:"name"`
	Held        bool   `json:"held"`
	Paused      bool   `json:"paused"`
	Owner       string `json:"owner"`
	Since       string `json:"since,omitempty"`
	LeftMS      int64  `json:"left_ms,omitempty"`
	LastTick    string `json:"last_tick,omitempty"`
	Token       int64  `json:"token,omitempty"`
	State       string `json:"state"`
	Waiting     bool   `json:"waiting"`
	Unlimited   bool   `json:"unlimited,omitempty"`
	LastOutcome string `json:"last_outcome,omitempty"`
	Reason      string `json:"reason,omitempty"`
}

func listed(s shedlock.Status) listedLock {
	l := listedLock{
		Name: s.Name, Held: s.Held, Paused: s.Paused(), Owner: s.Owner, Since: rfc3339(s.Since), LastTick: rfc3339(s.LastTick), Token: s.Token,
		State: state(s), Waiting: s.Waiting, Unlimited: endless(s), LastOutcome: lastOutcome(s), Reason: pauseReason(s),
	}
	if !l.Unlimited {
		l.LeftMS = s.Left.Milliseconds()
	}
	return l
}

// listJSON leaves the array open after a failure, so that no reader takes a
// part for the whole.
func listJSON(w io.Writer, records iter.Seq2[shedlock.Status, error]) error {
	var b bytes.Buffer
	b.WriteString("[")
	separator := "\n"
	err := inChunks(records, func(chunk []shedlock.Status) error {
		for _, r := range chunk {
			line, err := json.Marshal(listed(r))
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
