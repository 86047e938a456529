package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	maxCronBytes = 1000
	// searchYears is the longest wait for any day: 29 February on one weekday.
	searchYears = 40
)

var macros = map[string]string{
	"@YEARLY": "0 0 0 1 1 *", "@ANNUALLY": "0 0 0 1 1 *", "@MONTHLY": "0 0 0 1 * *", "@WEEKLY": "0 0 0 * * 0",
	"@DAILY": "0 0 0 * * *", "@MIDNIGHT": "0 0 0 * * *", "@HOURLY": "0 0 * * * *",
}

// A cronField is one position in an expression.
type cronField struct {
	name, hint string
	min, max   int
	// names stand for 1, 2 and so on.
	names []string
}

// Positions in cronFields.
const monthDay, weekday = 3, 5

var cronFields = [...]cronField{
	{name: "second", max: 59, hint: "0-59"},
	{name: "minute", max: 59, hint: "0-59"},
	{name: "hour", max: 23, hint: "0-23"},
	{name: "day of month", min: 1, max: 31, hint: "1-31, L, L-3, 15W or LW"},
	{name: "month", min: 1, max: 12, hint: "1-12 or JAN-DEC", names: strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")},
	{name: "day of week", max: 7, hint: "0-7, MON-SUN, FRIL or FRI#2 (there is no field for the year)", names: strings.Fields("MON TUE WED THU FRI SAT SUN")},
}

var (
	// cronRange captures first, last and step.
	cronRange    = pattern(`^(?:[*?]|(\d{1,9}|[A-Z]{3})(?:-(\d{1,9}|[A-Z]{3}))?)(?:/(\d{1,9}))?$`)
	cronMonthDay = pattern(`^(?:L|LW|L-\d+|\d+W)$`)
	cronWeekday  = pattern(`^(?:\d|[A-Z]{3})(?:L|#\d)$`)
)

// pattern compiles on first use, so that a program that has no cron job starts no slower.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// parseCron rewrites expr so that the library reads it as Spring or crontab would.
func parseCron(expr string) (*cron.SpecSchedule, error) {
	if len(expr) > maxCronBytes {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(expr), maxCronBytes)
	}
	expr = strings.ToUpper(strings.TrimSpace(strings.TrimPrefix(expr, "\ufeff")))
	if expanded, ok := macros[expr]; ok {
		expr = expanded
	}
	fields := strings.Fields(expr)
	switch {
	case strings.HasPrefix(expr, "@"):
		return nil, errors.New("the macros are @yearly, @monthly, @weekly, @daily and @hourly; for a period, use a fixed rate")
	case strings.Contains(expr, "TZ="):
		return nil, errors.New("a zone has no place in it; set the zone separately")
	case len(fields) != 5 && len(fields) != 6:
		return nil, fmt.Errorf("it has %d fields; write five (minute, hour, day, month, weekday), or six with the second first", len(fields))
	}
	crontab := len(fields) == 5
	if crontab {
		fields = slices.Insert(fields, 0, "0")
	}
	adapted := make([]string, len(fields))
	for i, text := range fields {
		items := strings.Split(text, ",")
		for k, item := range items {
			var ok bool
			if items[k], ok = adaptItem(i, item, crontab); !ok {
				f := &cronFields[i]
				return nil, fmt.Errorf("%q is not valid as the %s; write %s, in lists like 1,5, rising ranges like 1-5 and steps like */5", text, f.name, f.hint)
			}
		}
		adapted[i] = strings.Join(items, ",")
	}
	parser := cron.MustNewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Extended)
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse(strings.Join(adapted, " "))
	if err != nil {
		return nil, err
	}
	spec := parsed.(*cron.SpecSchedule) // Only macros give other types.
	spec.Location, spec.DowOrDom = time.UTC, crontab
	if spec.Next(sampleStart).IsZero() {
		return nil, errors.New("it never fires, as no date matches its day and month")
	}
	return spec, nil
}

// adaptItem rewrites one item of the list in field i, and reports whether it
// has a valid form. The library checks the numbers next to L, W and #.
func adaptItem(i int, item string, crontab bool) (string, bool) {
	f := &cronFields[i]
	switch {
	case i == monthDay && cronMonthDay().MatchString(item):
		return item, true
	case i == weekday && cronWeekday().MatchString(item):
		if day, last := strings.CutSuffix(item, "L"); last {
			item = day + "#L"
		}
		return item, true
	}
	parts := cronRange().FindStringSubmatch(item)
	if parts == nil {
		return "", false
	}
	from, to, by := parts[1], parts[2], parts[3]
	if from == "" && (by == "" || by == "1") {
		return "*", true
	}
	first, last, step := f.value(from, f.min), f.value(to, f.max), cronFields[0].value(by, 1)
	if to == "" && by == "" {
		last = first
	}
	if i == weekday {
		// Spring's week starts on Monday and crontab's on Sunday, which also
		// opens a range as 0 and closes one as 7.
		switch {
		case from == "" && !crontab:
			first = 1
		case first == 7 && (last < 7 || crontab && to == "" && by != ""):
			first = 0
		case last == 0 && first > 0:
			last = 7
		}
	}
	switch {
	case min(first, last) < f.min || max(first, last) > f.max || step < 1 || first > last && step > 1:
		return "", false
	case first <= last && step > last-first:
		return strconv.Itoa(first), true
	}
	if step == 1 {
		return fmt.Sprintf("%d-%d", first, last), true
	}
	return fmt.Sprintf("%d-%d/%d", first, last, step), true
}

// value reads a number or a name. It returns -1 for an unknown name.
func (f *cronField) value(text string, ifEmpty int) int {
	if text == "" {
		return ifEmpty
	}
	if i := slices.Index(f.names, text); i >= 0 {
		return i + 1
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return -1
}
