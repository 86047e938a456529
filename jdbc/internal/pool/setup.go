package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
)

// ErrNoTable is wrapped by the error for a table that is missing and will not be created.
var ErrNoTable = errors.New("does not exist")

// A Setup says where a table is, and how to create it.
type Setup struct {
	// Name is resolved.
	Name dialect.TableName
	// Chosen is set if the user gave the name, which is otherwise a default.
	Chosen bool
	// NoCreate forbids creating the table.
	NoCreate bool
	// Definition is the statement that creates it.
	Definition string
}

// Describe is [dialect.Dialect.Describe], and first creates a missing table if
// create is set. It returns no columns for a table that a later call can create.
func (t Setup) Describe(ctx context.Context, s Session, create bool) (dialect.TableName, []dialect.Column, error) {
	name, columns, err := s.Dialect.Describe(ctx, s.Conn, t.Name)
	switch {
	case dialect.Classify(err) == dialect.Denied:
		return name, nil, t.missing(s, fmt.Sprintf(" (%v)", err))
	case err != nil || columns != nil:
		return name, columns, err
	case t.NoCreate:
		return name, nil, t.missing(s, "")
	case !create:
		return name, nil, t.mayCreate(ctx, s)
	}
	failure := s.Dialect.Creating(ctx, s.Conn, func() error {
		if err := t.mayCreate(ctx, s); err != nil {
			return err
		}
		_, err := s.Conn.ExecContext(ctx, t.Definition)
		return err
	})
	if fault := dialect.Classify(failure); fault.Transient() || fault == dialect.ReadOnly {
		return name, nil, failure
	}
	// Another node may have created it.
	name, columns, err = s.Dialect.Describe(ctx, s.Conn, t.Name)
	switch {
	case err != nil || columns != nil:
		return name, columns, err
	case errors.Is(failure, ErrNoTable):
		return name, nil, failure
	}
	return name, nil, t.missing(s, fmt.Sprintf(" and could not be created (%v)", failure))
}

// mayCreate refuses a second table beside one that other nodes may be locking
// in, unless the user said which is meant.
func (t Setup) mayCreate(ctx context.Context, s Session) error {
	survey, err := s.Dialect.Survey(ctx, s.Conn, t.Name)
	switch {
	case err != nil:
		return err
	case len(survey.Namesakes) > 0 && !t.Chosen && !survey.SchemaChosen:
		return fmt.Errorf("table %s %w, but the database has %s, whose locks a second table would ignore; "+
			"add table=%s to the URL to share that one, or table=%[1]s to create another (in code, jdbc.WithTable)",
			t.Name.Typed(s.Dialect), ErrNoTable, namesakes(s, survey), survey.Namesakes[0].Typed(s.Dialect))
	case !survey.MayCreate:
		return t.missing(s, ", who is denied the right to create it")
	}
	return nil
}

func (t Setup) missing(s Session, why string) error {
	return fmt.Errorf("table %s %w for this user%s; create it, and grant SELECT, INSERT and UPDATE on it:\n%s",
		t.Name.Typed(s.Dialect), ErrNoTable, why, t.Definition)
}

// namesakes lists the first few.
func namesakes(s Session, survey dialect.Survey) string {
	const most = 5
	var names []string
	for _, name := range survey.Namesakes[:min(most, len(survey.Namesakes))] {
		names = append(names, name.Typed(s.Dialect))
	}
	if more := len(survey.Namesakes) - most; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, " and ")
}

// Created reports whether the table exists. One that is missing is no error.
func (p *Pool[T]) Created(ctx context.Context) (exists bool, err error) {
	p.Forget()
	err = p.Do(ctx, false, func(_ Session, t *T) error {
		exists = t != nil
		return nil
	})
	if errors.Is(err, ErrNoTable) {
		return false, nil
	}
	return exists, err
}
