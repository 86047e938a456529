package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/shedlock-go/shedlock"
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
	// cronZone captures the zone of a prefix.
	cronZone = pattern(`^(?i:CRON_)?(?i:TZ)\s*=\s*(\S+)\s+`)
	// cronRange captures first, last and step.
	cronRange    = pattern(`^(?:[*?]|(\d{1,9}|[A-Z]{3})(?:-(\d{1,9}|[A-Z]{3}))?)(?:/(\d{1,9}))?$`)
	cronMonthDay = pattern(`^(?:L|LW|L-\d+|\d+W)$`)
	cronWeekday  = pattern(`^(?:\d|[A-Z]{3})(?:L|#\d)$`)
)

// pattern compiles on first use, so that a program that has no cron job starts no slower.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// parseExpression reads all that [Cron] takes but [Disabled].
func parseExpression(expr string, zone *time.Location) (Trigger, error) {
	if len(expr) > maxCronBytes {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(expr), maxCronBytes)
	}
	expr = strings.TrimSpace(strings.TrimPrefix(expr, "\ufeff"))
	prefix := ""
	if parts := cronZone().FindStringSubmatch(expr); parts != nil {
		own, err := shedlock.ParseZone(strings.Trim(parts[1], `"'`))
		if err != nil {
			return nil, err
		}
		if zone != time.UTC && zone.String() != own.String() {
			return nil, fmt.Errorf("it names the zone %v, and is given the zone %v; leave out one of them", own, zone)
		}
		prefix, expr, zone = parts[0], expr[len(parts[0]):], own
	}
	if period, ok := strings.CutPrefix(strings.ToLower(expr), "@every"); ok {
		return parseEvery(period)
	}
	spec, err := parseFields(strings.ToUpper(expr))
	if ambiguous, ok := errors.AsType[*AmbiguousCronError](err); ok {
		ambiguous.Both, ambiguous.Either = prefix+ambiguous.Both, prefix+ambiguous.Either
	}
	if err != nil {
		return nil, err
	}
	return &cronTrigger{spec, zone, expr}, nil
}

func parseEvery(period string) (Trigger, error) {
	d, err := shedlock.ParseDuration(period)
	// A bare number would be milliseconds.
	if _, notBare := strconv.Atoi(strings.TrimSpace(period)); err != nil || notBare == nil {
		return nil, errors.New("@every takes a period with its unit, such as @every 5m or @every 1h30m")
	}
	return newRate(d)
}

// parseFields rewrites an expression in upper case so that the cron library reads
// it as Spring, crontab or Quartz would.
func parseFields(expr string) (*cron.SpecSchedule, error) {
	fields := strings.Fields(cmp.Or(macros[expr], expr))
	crontab := len(fields) == 5
	switch aws := refuseAWS(expr); {
	case aws != nil:
		return nil, aws
	case len(fields) > 0 && fields[0][0] == '@':
		return nil, errors.New("the macros are @yearly, @monthly, @weekly, @daily, @hourly, and @every with a period")
	case crontab:
		fields = slices.Insert(fields, 0, "0")
	case len(fields) == 7:
		var err error
		if fields, err = fromQuartz(fields); err != nil {
			return nil, err
		}
	case len(fields) != 6:
		return nil, fmt.Errorf("it has %d fields; write five (minute, hour, day, month, weekday), or six with the second first", len(fields))
	}
	adapted := make([]string, len(fields))
	for i, text := range fields {
		items := strings.Split(text, ",")
		for k, item := range items {
			var ok bool
			if items[k], ok = adaptItem(i, item, crontab); !ok {
				return nil, cronFields[i].refuse(text)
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
	if crontab {
		return spec, refuseAmbiguousDays(fields, adapted)
	}
	return spec, nil
}

// adaptItem rewrites one item of the list in field i, and reports whether it
// has a valid form. The library checks the numbers next to L, W and #.
func adaptItem(i int, item string, crontab bool) (string, bool) {
	f := &cronFields[i]
	switch {
	case i != monthDay && i != weekday && strings.Contains(item, "?"):
		return "", false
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
		case from == "" && crontab:
			last = 6
		case from == "":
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

func (f *cronField) refuse(text string) error {
	hint := ""
	if strings.Contains(text, "?") {
		hint = " (? is for the two day fields alone)"
	}
	return fmt.Errorf("%q is not valid as the %s%s; write %s, in lists like 1,5, rising ranges like 1-5 and steps like */5", text, f.name, hint, f.hint)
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
