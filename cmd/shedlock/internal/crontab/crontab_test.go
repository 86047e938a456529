package crontab

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

// The expected values in this file are what Debian's cron 3.0pl1-162 does.

var host = Host{
	Zone: "Europe/Berlin", Owner: "ann",
	Home: func(account string) (string, bool) {
		home, ok := map[string]string{"ann": "/home/ann", "root": "/nonexistent"}[account]
		return home, ok
	},
	IsDir: func(path string) bool { return path != "/nonexistent" },
}

func convert(text string, system bool) (*Result, error) {
	table, err := Parse("crontab", strings.NewReader(text), system)
	if err != nil {
		return nil, err
	}
	return table.Convert(host, jobsfile.MaxBytes)
}

// jobsOf returns the jobs that "shedlock schedule" gets from the crontab.
func jobsOf(t *testing.T, text string) []*jobsfile.Job {
	t.Helper()
	r, err := convert(text, false)
	if err != nil {
		t.Fatal(err)
	}
	f, err := jobsfile.Read("jobs.yaml", strings.NewReader(r.YAML))
	if err == nil {
		err = f.Check(shedlock.New(memory.New()))
	}
	if err != nil {
		t.Fatalf("%v in\n%s", err, r.YAML)
	}
	return f.Jobs
}

func TestFileAsPeopleTypeIt(t *testing.T) {
	const clean = "# Nightly\nA=1\n30 2 * * mon-fri /srv/backup.sh\n@reboot ./serve\nA=2\nSHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\nHOME=/srv\n@daily mail%hi\n"
	const want = header + `defaults:
  env:
    PATH: /usr/bin:/bin
    LOGNAME: ann
jobs:
  # Nightly
  - name: backup
    cron: "30 2 * * mon-fri"
    command: /srv/backup.sh
    zone: Europe/Berlin
    shell: /bin/sh
    dir: /home/ann
    env:
      SHELL: /bin/sh
      HOME: /home/ann
      A: "1"
  # Line 4 is not carried over: @reboot has no schedule; start that command with the host, as a service
  # @reboot ./serve
  - name: mail
    cron: "@daily"
    command: mail
    stdin: "hi\n"
    zone: Asia/Tokyo
    shell: /bin/bash
    dir: /srv
    env:
      SHELL: /bin/bash
      HOME: /srv
      A: "2"
      CRON_TZ: Asia/Tokyo
`
	for name, text := range map[string]string{
		"clean":            clean,
		"Windows":          "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(clean),
		"blanks":           strings.NewReplacer("\n", "\n \t", "=", " = ", "2 * * ", "2\t*  * \t").Replace(clean),
	} {
		if r, err := convert(text, false); err != nil || r.YAML != want || r.Jobs != 2 || len(r.Dropped) != 1 {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}

func TestVariables(t *testing.T) {
	for line, want := range map[string]string{
		"A = two words  ": "A=two words", `A="  padded  "`: "A=  padded", `A='it"s'`: `A=it"s`, `A=a"b"`: `A=a"b"`,
		"A=a # b": "A=a # b", `A=""`: "A=", "A=": "A=", "A=$HOME:~": "A=$HOME:~", "A=b=c": "A=b=c", `'A'='x'`: "A=x",
		"A=null": "A=null", "A=50%": "A=50%", "<<=x": "<<=x", "LOGNAME=other": "LOGNAME=ann",
	} {
		if env := jobsOf(t, line+"\n@daily x")[0].Command.Env; env[len(env)-1] != want {
			t.Errorf("%s gives %q, want %s last", line, env, want)
		}
	}
}

func TestCommandAndInput(t *testing.T) {
	for line, want := range map[string][2]string{
		`a%b%c`:               {"a", "b\nc\n"},
		`a%b%`:                {"a", "b\n"},
		`a  `:                 {"a", ""},
		`a\ `:                 {`a\ `, ""},
		`a%`:                  {"a", ""},
		`date +\%F 'c\\d' \e`: {`date +%F 'c\d' \e`, ""},
		`a\\%b\%c\\%d\\e\`:    {`a\`, `b%c\%d\\e\` + "\n"},
		`a \`:                 {`a \`, ""},
		`a >log 2>&1 &`:       {"a >log 2>&1 &\nwait", ""},
		`a &>log`:             {"a &>log\nwait", ""},
		`a '&' && b`:          {"a '&' && b", ""},
	} {
		if c := jobsOf(t, "@daily "+line)[0].Command; [2]string{c.Script, c.Input} != want {
			t.Errorf("%s gives %q and %q, want %q", line, c.Script, c.Input, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := []string{
		"a", " ", ": ", " #", "'", `"`, "- ", "[", "]", "{", ",", "!x", "|", ">", "@", "`", "~", "null", "0x1", "---", "<<", "?", "é",
		"\t", "\x1b", "\u0085", "\u2028", "\u00a0", "\ufeff", "😀", "\U000e0001", strings.Repeat("word ", 40),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var text string
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		value := strings.TrimRight(strings.TrimLeft(text, " \t'\"?"), " \t")
		if strings.TrimSpace(value) == "" {
			continue
		}
		jobs := jobsOf(t, fmt.Sprintf("#%s- {name: x}\nMAILTO=%s\n@daily %[2]s%%%[1]s", text, value))
		c := jobs[0].Command
		if len(jobs) != 1 || c.Script != value || c.Input != text+"\n" || !slices.Contains(c.Env, "MAILTO="+value) || jobs[0].OnFailure.Args[4] != value {
			t.Fatalf("%q became %+v", text, jobs[0])
		}
	}
}

func TestNames(t *testing.T) {
	var crontab string
	var want []string
	for _, c := range [][2]string{
		{"/srv/Backup.sh --password=hunter2", "backup"},
		{"backup-2", "backup-2"},
		{"cd /srv && A=b nice -n 19 php8.2 bin/backup.php", "backup-3"},
		{"test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "cron-daily"},
		{"sleep 30; flock -n /run/x.lock timeout 5m ./sync_all", "sync_all"},
		{"sh -c 'curl -u me:hunter2 x'", "sh"},
		{"echo hi > log", "echo"},
		{"报表", "报表"},
		{strings.Repeat("x", 100), strings.Repeat("x", maxName)},
		{":", "job"},
	} {
		crontab, want = crontab+"@daily "+c[0]+"\n", append(want, c[1])
	}
	for i, j := range jobsOf(t, crontab) {
		if j.Name != want[i] {
			t.Errorf("%s is named %s, want %s", j.Command.Script, j.Name, want[i])
		}
	}
}

func TestSystemCrontab(t *testing.T) {
	r, err := convert("@daily\troot\ta\n0 1 * * * ann b\n@daily elsewhere c\n", true)
	if err != nil || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], `:3: this host has no user "elsewhere"`) {
		t.Fatal(r, err)
	}
	for _, want := range []string{"a\n    user: root\n    dir: /\n", "b\n    user: ann\n    dir: /home/ann\n", "c\n    user: elsewhere\n    dir: \"~\"\n"} {
		if !strings.Contains(r.YAML, want) {
			t.Errorf("%q is not in\n%s", want, r.YAML)
		}
	}
	if _, err := convert("@daily /srv/job --all", true); err == nil || !strings.Contains(err.Error(), "leave --system out") {
		t.Errorf("a user's crontab gives %v", err)
	}
}

func TestSchedules(t *testing.T) {
	for typed, want := range map[string]string{
		"*/5 9-17 * jan,JUL mon-fri": "*/5 9-17 * jan,JUL mon-fri",
		"0 4 1,15 * 5":               "0 4 1,15 * 5",
		"0 4 1-7 * */7":              "0 0 4 1-7 * 0",
		"0 4 */10 * 6":               "0 0 4 1,11,21,31 * 6",
		"0 4 1,*/7 * 6":              "0 4 1,8,15,22,29 * 6",
		"0 4 * * 5-1,6":              "0 4 * * 6",
		"0 4 13 * fri-mon":           "0 4 13 * *",
		"0 4 * * sat-sun":            "",
		"0 22-2 * * *":               "",
		"0 4 9-1 * 5-1":              "",
		"0 0 30 2 *":                 "",
	} {
		got, dropped, err := convertFields([5]string(strings.Fields(typed)))
		if got != want || err != nil || (dropped == "") == (want == "") {
			t.Errorf("%s gives %q, %q, %v; want %q", typed, got, dropped, err, want)
		}
	}
}

// TestDaysAreCrons compares the scheduler's ticks with cron's rule for the day fields.
func TestDaysAreCrons(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for days := range strings.FieldsSeq("* */1 */2 */40 *,5 5,* 1,*/7 1-31 1-7 13 9-1 9-1,3 2-20/3") {
		for weekdays := range strings.FieldsSeq("* */1 */2 */7 *,1 1,* 1,*/3 0-7 0-6 7 7-7 5-7 0-7/2 1-7/2 sun-tue sat-sun 7-1,3") {
			onDays, _, _ := fields[monthDay].expand(days)
			onWeekdays, _, _ := fields[weekday].expand(weekdays)
			expr, _, err := convertFields([5]string{"0", "0", days, "*", weekdays})
			if err != nil {
				t.Fatal(err)
			}
			trigger, _ := schedule.Cron(expr, nil)
			for day := start; day.Month() < time.April; day = day.AddDate(0, 0, 1) {
				a, b := slices.Contains(onDays, day.Day()), slices.Contains(onWeekdays, int(day.Weekday()))
				want := a && b || (a || b) && days[0] != '*' && weekdays[0] != '*'
				if got := expr != "" && trigger.Next(day.Add(-time.Second)).Equal(day); got != want {
					t.Errorf("%s and %s became %q, which on %s fires: %v", days, weekdays, expr, day.Format("Mon 2 Jan"), got)
					break
				}
			}
		}
	}
}

func TestBadLines(t *testing.T) {
	for line, want := range map[string]string{
		"60 * * * * x":         `:2: "60" is not valid as the minute`,
		"5/10 * * * * x":       `:2: "5/10" is not valid`,
		"*/0 * * * * x":        `:2: "\*/0" is not valid`,
		"0 0 ? * * x":          `:2: .* day of month`,
		"0 0 * * 5#2 x":        `:2: .* day of week`,
		"0 0 * * /srv/job":     `:2: .* day of week`,
		"0 0 *":                `:2: the schedule ends before its month`,
		"* * * * *  ":          `:2: there is no command`,
		"0 */5 * * * ? x":      `:2: .*more than five fields`,
		"@often x":             `:2: "@often" is none of cron's macros`,
		"export A=b":           `:2: .*without export`,
		`A="hunter2" # secret`: `:2: the value of A starts with a quote`,
		"CRON_TZ=Mars":         `:2: CRON_TZ: unknown time zone`,
		"@daily caf\xe9":       `:2: .*UTF-8`,

		strings.Repeat("#", maxBytes):           `: the crontab is over the limit of 1 MiB`,
		strings.Repeat("@daily x\n", maxJobs+1): `:10002: .*limit of 10000 jobs`,
		"A=" + strings.Repeat("a", 1<<18) + strings.Repeat("\n@daily x", 9) + "\nA=b\n@daily y": `: the jobs file would be over its limit`,
	} {
		_, err := convert("# caf\xe9\n"+line, false)
		if err == nil || !regexp.MustCompile("^crontab"+want).MatchString(err.Error()) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q gives %v, want %s", line, err, want)
		}
	}
}

func TestLocalZone(t *testing.T) {
	for tz, want := range map[string]string{
		"": "UTC", "Asia/Tokyo": "Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo": "Asia/Tokyo", "CET-1CEST,M3.5.0,M10.5.0/3": "",
	} {
		if t.Setenv("TZ", tz); localZone() != want {
			t.Errorf("TZ=%s gives %q, want %q", tz, localZone(), want)
		}
	}
}
