package pool

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Danger makes a finding of an error, which has its remedy after its last semicolon.
func Danger(check string, err error) shedlock.Finding {
	f := shedlock.Finding{Check: check, Severity: shedlock.Danger, Detail: err.Error(), Remedy: "Remove the cause and check again."}
	if detail, remedy, _ := strings.CutLast(f.Detail, "; "); len(remedy) > 1 {
		f.Detail, f.Remedy = detail, strings.ToUpper(remedy[:1])+remedy[1:]
		if !strings.HasSuffix(f.Remedy, ";") {
			f.Remedy += "."
		}
	}
	return f
}

// Check reports the table's qualified name, and any other table that nodes
// could take for it.
func (t Setup) Check(ctx context.Context, s Session) (shedlock.Finding, error) {
	name, columns, err := s.Dialect.Describe(ctx, s.Conn, t.Name)
	if err != nil {
		return shedlock.Finding{}, err
	}
	survey, err := s.Dialect.Survey(ctx, s.Conn, name)
	if err != nil {
		return shedlock.Finding{}, err
	}
	qualified := dialect.TableName{Schema: cmp.Or(name.Schema, survey.Schema), Name: name.Name}.Typed(s.Dialect)
	f := storeutil.Healthy("table", "locks are kept in %s", qualified)
	if columns == nil {
		f = storeutil.Healthy("table", "%s does not exist yet, and the first lock will create it", qualified)
	}
	if len(survey.Namesakes) == 0 {
		return f, nil
	}
	f.Detail += ", but the database also has " + namesakes(s, survey) + ", and nodes that lock there do not exclude these"
	f.Severity, f.Remedy = shedlock.Danger, "Give all nodes that run the same jobs the same table=, and drop a table that none uses."
	if t.Chosen || survey.SchemaChosen {
		f.Severity = shedlock.Warning
	}
	return f, nil
}

// CheckCollation reports whether the column of the names tells all of them
// apart. otherwise is added to the remedy.
func CheckCollation(name dialect.Column, otherwise string) shedlock.Finding {
	if name.FoldingCollation == "" {
		return storeutil.Healthy("collation", "names that differ in letter case are different locks")
	}
	return shedlock.Finding{
		Check: "collation", Severity: shedlock.Warning,
		Detail: fmt.Sprintf(`column %s compares by %s, so names like "Report" and "report" are one lock`, name.Name, name.FoldingCollation),
		Remedy: "Keep names apart by more than letter case and accents" + otherwise + ".",
	}
}
