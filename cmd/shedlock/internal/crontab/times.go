package crontab

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shedlock-go/shedlock/schedule"
)

// A field is one of the five positions of a schedule.
type field struct {
	name     string
	min, max int
	// names stand for min, min+1 and so on.
	names []string
}

// Positions in fields.
const monthDay, weekday = 2, 4

var fields = [...]field{
	{name: "minute", max: 59},
	{name: "hour", max: 23},
	{name: "day of month", min: 1, max: 31},
	{name: "month", min: 1, max: 12, names: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{name: "day of week", max: 7, names: strings.Fields("sun mon tue wed thu fri sat")},
}

var macros = strings.Fields("@yearly @annually @monthly @weekly @daily @midnight @hourly")

// listItem captures a single value, or else a range's first, last and step.
var listItem = regexp.MustCompile(`^(?:(\w+)|(?:\*|(\w+)-(\w+))(?:/(\d{1,9}))?)$`)

const neverFires = "cron never runs it, as no date and time match its schedule"

// convertMacro returns a macro as the scheduler reads it, or why it has no such form.
func convertMacro(macro string) (cron, dropped string, err error) {
	switch lower := strings.ToLower(macro); {
	case lower == "@reboot":
		return "", "@reboot has no schedule; start that command with the host, as a service", nil
	case slices.Contains(macros, lower):
		return lower, "", nil
	}
	return "", "", fmt.Errorf("%.32q is none of cron's macros: %s", macro, strings.Join(macros, ", "))
}

// convertFields returns an expression for which the scheduler fires when cron
// would for these fields, or why there is none. It keeps the fields as they were
// typed where the two agree. They differ in two ways:
//
//   - To cron a falling range, such as fri-mon, is empty.
//   - If either day field starts with *, cron wants both to match, as the
//     scheduler does with six fields. So "0 4 1-7 * */7" is the first Sunday.
func convertFields(texts [len(fields)]string) (cron, dropped string, err error) {
	days, weekdays := texts[monthDay], texts[weekday]
	bothSet := days != "*" && weekdays != "*"
	bothMatch := strings.HasPrefix(days, "*") || strings.HasPrefix(weekdays, "*")
	for i, text := range texts {
		values, falling, err := fields[i].expand(text)
		if err != nil {
			return "", "", err
		}
		if falling || bothSet && (i == monthDay || i == weekday) && (bothMatch || strings.Contains(text, "*")) {
			texts[i] = formatList(values)
		}
	}
	// Where either day field may match, an empty one leaves the choice to the other.
	if !bothMatch && texts[monthDay] == "" && texts[weekday] != "" {
		texts[monthDay] = "*"
	} else if !bothMatch && texts[weekday] == "" {
		texts[weekday] = "*"
	}
	if slices.Contains(texts[:], "") {
		return "", neverFires + "; a range such as sat-sun or 22-2 is empty to cron", nil
	}
	if cron = strings.Join(texts[:], " "); bothSet && bothMatch {
		cron = "0 " + cron
	}
	if _, err := schedule.Cron(cron, nil); err != nil {
		return "", "the scheduler refuses it: " + err.Error(), nil
	}
	return cron, "", nil
}

// expand returns the values that text matches, in order, and whether it has a
// falling range.
func (f *field) expand(text string) (values []int, falling bool, err error) {
	for item := range strings.SplitSeq(text, ",") {
		first, last, step := f.parseItem(item)
		if min(first, last) < f.min || max(first, last) > f.max || step < 1 {
			if text == "" {
				return nil, false, fmt.Errorf("the schedule ends before its %s; write five fields and a command", f.name)
			}
			return nil, false, fmt.Errorf("%.32q is not valid as the %s; cron takes %d to %d, lists like 1,5, ranges like 1-5 and steps like */5",
				item, f.name, f.min, f.max)
		}
		falling = falling || first > last
		for v := first; v <= last; v += step {
			values = append(values, v)
		}
	}
	if f == &fields[weekday] {
		for i := range values {
			values[i] %= 7 // Sunday is both 0 and 7.
		}
	}
	slices.Sort(values)
	return slices.Compact(values), falling, nil
}

// parseItem returns -1 for what it cannot read.
func (f *field) parseItem(item string) (first, last, step int) {
	parts := listItem.FindStringSubmatch(item)
	switch {
	case parts == nil:
		return -1, -1, -1
	case parts[1] != "":
		return f.value(parts[1]), f.value(parts[1]), 1
	}
	first, last, step = f.min, f.max, 1
	if parts[2] != "" {
		first, last = f.value(parts[2]), f.value(parts[3])
	}
	if parts[4] != "" {
		step = f.value(parts[4])
	}
	return first, last, step
}

func (f *field) value(text string) int {
	if i := slices.Index(f.names, strings.ToLower(text)); i >= 0 {
		return f.min + i
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return -1
}

// formatList writes rising values as a list, with ranges where it can: 1-3,7.
func formatList(values []int) string {
	var items []string
	for len(values) > 0 {
		n := 1
		for n < len(values) && values[n] == values[0]+n {
			n++
		}
		item := strconv.Itoa(values[0])
		if n > 1 {
			item += "-" + strconv.Itoa(values[n-1])
		}
		items, values = append(items, item), values[n:]
	}
	return strings.Join(items, ",")
}
