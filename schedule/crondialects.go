package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An AmbiguousCronError is the error for five fields in which both day fields
// are set and one starts with "*/". Cron then demands that both match, and
// Kubernetes that either does: "0 4 1-7 * */7" is the month's first Sunday to
// one, and its first seven days and every Sunday to the other.
type AmbiguousCronError struct {
	// Both and Either are expressions that have only that meaning.
	Both, Either string
}

// Error shows the two expressions.
func (e *AmbiguousCronError) Error() string {
	return fmt.Sprintf("it has two meanings, as both day fields are set and one starts with */; "+
		"write %q for days that match both fields, as cron reads it, or %q for days that match either, as Kubernetes does", e.Both, e.Either)
}

// refuseAmbiguousDays takes the fields of a crontab expression, with the second
// added, as they were typed and as [adaptItem] rewrote them.
func refuseAmbiguousDays(typed, adapted []string) error {
	plain, stepped := slices.Clone(typed), false
	for _, i := range []int{monthDay, weekday} {
		items, adaptedItems := strings.Split(typed[i], ","), strings.Split(adapted[i], ",")
		if slices.Contains(adaptedItems, "*") {
			return nil
		}
		stepped = stepped || strings.HasPrefix(typed[i], "*/")
		for k, item := range items {
			// An adapted step has both ends of its range, and so is the same in each dialect.
			if strings.Contains(item, "/") {
				items[k] = adaptedItems[k]
			}
		}
		plain[i] = strings.Join(items, ",")
	}
	if !stepped {
		return nil
	}
	return &AmbiguousCronError{Both: strings.Join(plain, " "), Either: strings.Join(plain[1:], " ")}
}

// refuseAWS returns an error for an expression of Amazon EventBridge: minute,
// hour, day, month, weekday and year. Read as Spring's, it would fire at other
// times. One of its day fields is always "?", where Spring has the hour or the month.
func refuseAWS(expr string) error {
	fields := strings.Fields(strings.TrimSuffix(strings.TrimPrefix(expr, "CRON("), ")"))
	if len(fields) != 6 || fields[2] != "?" && fields[4] != "?" {
		return nil
	}
	weekdays, _ := quartzWeekdays(fields[4])
	ours := strings.ReplaceAll(strings.Join(fields[:4], " ")+" "+weekdays, "?", "*")
	return fmt.Errorf("? is for the two day fields alone, and six fields start with the second; "+
		"if this is AWS's form, write %q (there is no field for the year)", ours)
}

// fromQuartz returns Quartz's seven fields as Spring's six.
func fromQuartz(fields []string) ([]string, error) {
	weekdays, ok := quartzWeekdays(fields[weekday])
	switch {
	case fields[6] != "*":
		return nil, fmt.Errorf("it has the year %q; a schedule has no end, so the year must be * or left out", fields[6])
	case !ok:
		return nil, fmt.Errorf("%q is not valid as the day of week; seven fields are Quartz's, which has 1-7 for SUN-SAT", fields[weekday])
	case weekdays != fields[weekday] && fields[monthDay] != "?":
		// Quartz demands the "?", so this comes from a scheduler that may count otherwise.
		return nil, fmt.Errorf("with seven fields, schedulers differ on the days that %q means; write %q for Quartz's, or other names", fields[weekday], weekdays)
	}
	return append(fields[:weekday:weekday], weekdays), nil
}

// quartzWeekday captures an item's first day, last day and what follows them.
var quartzWeekday = pattern(`^(\d+|[A-Z]{3}|\*)(?:-(\d+|[A-Z]{3}))?(L|[#/]\d+)?$`)

// quartzWeekdays puts names in place of numbers in a weekday field of Quartz or
// AWS, whose week runs from Sunday, 1, to Saturday, 7. It reports whether all
// numbers are in that range.
func quartzWeekdays(field string) (named string, ok bool) {
	ok = true
	name := func(day string) string {
		if day == "" || day[0] < '0' || day[0] > '9' {
			return day
		}
		n := cronFields[weekday].value(day, 0)
		if n < 1 || n > 7 {
			ok = false
			return day
		}
		return cronFields[weekday].names[(n+5)%7]
	}
	items := strings.Split(field, ",")
	for i, item := range items {
		if item == "L" {
			items[i] = "SAT"
		}
		parts := quartzWeekday().FindStringSubmatch(item)
		if parts == nil {
			continue
		}
		first, last, rest := name(parts[1]), name(parts[2]), parts[3]
		if strings.HasPrefix(rest, "/") {
			first, last = strings.Replace(first, "*", "SUN", 1), cmp.Or(last, "SAT")
		}
		if last != "" {
			first += "-" + last
		}
		items[i] = first + rest
	}
	return strings.Join(items, ","), ok
}
