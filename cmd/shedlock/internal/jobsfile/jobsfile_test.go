package jobsfile

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func sample(t testing.TB) string {
	text, err := os.ReadFile("testdata/jobs.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// load does all that the command does before it opens the store.
func load(text string) (*File, error) {
	f, err := Read("jobs.yaml", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if _, err := f.URL(); err != nil {
		return nil, err
	}
	return f, f.Check(shedlock.New(memory.New()))
}

func TestSampleInEverySpelling(t *testing.T) {
	t.Setenv("SHEDLOCK_URL", "memory:")
	shanghai, _ := time.LoadLocation("Asia/Shanghai")
	want := []Job{{
		Name: "report", Cron: "0 0/1 * * * ?", Zone: shanghai, AtMostFor: 20 * time.Minute, AtLeastFor: 30 * time.Second, CatchUp: 1, Retries: 2, RetryDelay: time.Minute,
		Command: process.Command{
			Script: `./report.sh "$HOME"`, Shell: "/bin/bash", Input: "yes\n",
			Grace: 5 * time.Second, Lock: shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute},
		},
		Enabled: true, Output: OutputLog, OnFailure: Program{Script: "./page"}, OnSuccess: Program{Args: []string{"./ping", "ok"}}, HookTimeout: time.Minute,
	}, {
		Name: "报表", FixedRate: 10 * time.Second, KeepAlive: 3 * time.Second, InitialDelay: time.Minute, Jitter: 500 * time.Millisecond, Overlap: 3,
		Command: process.Command{
			Args: []string{"sleep", "1.50", "no", ""}, Dir: "/srv", Env: []string{"MODE=007"},
			Grace: 2 * time.Second, Lock: shedlock.Config{Name: "报表", KeepAlive: 3 * time.Second},
		},
		Enabled: true, HookTimeout: 30 * time.Second,
	}, {
		Name: "sweep", FixedDelay: time.Hour, Local: true,
		Command:     process.Command{Script: "cd /tmp\n./sweep\n", Grace: 5 * time.Second, Lock: shedlock.Config{Name: "sweep"}},
		HookTimeout: 30 * time.Second,
	}}
	clean, wide := sample(t), []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":   clean,
		"Windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":  string(wide),
		"markers": "---\n" + clean + "---\n",
		"keys":    strings.NewReplacer("at_most_for", "atMostFor", "fixed_rate", "fixed-rate", "jobs", "Jobs", "true", "Yes").Replace(clean),
		"merged":  "x-base: &base {catch_up: 1, zone: UTC}\n" + strings.Replace(clean, "catch_up: 1", "<<: *base", 1),
	} {
		f, err := load(text)
		if err != nil || len(f.Jobs) != len(want) || f.MaxConcurrent != 4 || f.ShutdownGrace != time.Minute {
			t.Fatalf("%s: %+v, %v", name, f, err)
		}
		for i, got := range f.Jobs {
			if got.lines = nil; !reflect.DeepEqual(*got, want[i]) {
				t.Errorf("%s: got\n%+v, want\n%+v", name, *got, want[i])
			}
		}
	}
}

func TestDefaultsApplyWhereTheyMeanSomething(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	f, err := load(`
jobs:
  - {name: inherits, cron: "@daily", command: a}
  - {name: overrides, cron: "@daily", command: a, zone: GMT+5:30, env: {B: own}, on_failure: "", catch_up: 0, dir: /srv, output: raw}
  - {name: delay, fixed_delay: 1s, command: a}
  - {name: local, cron: "@every 5m", local: true, command: a}
  - {name: prefix, cron: "CRON_TZ=+08:00 0 0 6 ? * * *", command: a}
  - {name: off, cron: "-", command: a, user: no-such-account, dir: /srv}
output: log
defaults: {zone: Asia/Tokyo, at_most_for: 1m, catch_up: 1, env: {A: a, B: b}, on_failure: page, dir: ~/app}
`)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		"@daily (Asia/Tokyo) 1m0s 1 [A=a B=b] {page []} /home/me/app log true",
		"@daily (+05:30) 1m0s 0 [A=a B=b B=own] { []} /srv raw true",
		"<nil> 1m0s 0 [A=a B=b] {page []} /home/me/app log true",
		"every 5m0s 0s 1 [A=a B=b] {page []} /home/me/app log true",
		"0 0 6 ? * * * (+08:00) 1m0s 1 [A=a B=b] {page []} /home/me/app log true",
		"<nil> 1m0s 1 [A=a B=b] {page []} /srv log false",
	} {
		j := f.Jobs[i]
		if got := fmt.Sprintln(j.Trigger(), j.AtMostFor, j.CatchUp, j.Command.Env, j.OnFailure, j.Command.Dir, j.Output, j.Enabled); got != want+"\n" {
			t.Errorf("%s: got %swant %s", j.Name, got, want)
		}
	}
	if f.CheckUser(f.Jobs[5]) == nil {
		t.Error("a disabled job with an unknown user could be run by hand, as this process's user")
	}
}

func TestURLIsExpanded(t *testing.T) {
	t.Setenv("A", "$B")
	t.Setenv("B", "db")
	f := File{url: "mysql://u:${A}@$B/x"}
	if url, err := f.URL(); url != "mysql://u:$B@db/x" || err != nil {
		t.Errorf("got %q, %v", url, err)
	}
}

func aliasBomb() string {
	text := "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n"
	for i := range 12 {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return text
}

// job has three lines, so that a key added to it is on line 4.
const job = "jobs:\n- name: a\n  command: b\n"

var faults = map[string]string{
	"":                                   `:1: the file is empty`,
	"- a":                                `:1: the file must be a mapping`,
	"jobs: []":                           `:1: there are no jobs`,
	"jobs:\n  name: a":                   `:1: jobs: it must be a list`,
	"jobs:\n- cron: '@daily'":            `:2: this job has no name`,
	"jobs:\n- name: a":                   `:2: this job has no command`,
	"jobs:\n- name: a\n  command: []":    `:3: command: the list must start`,
	"jobs:\n- name: a\n  command: !f x":  `:3: .* tag`,
	"jobs:\n- name: a\n  command:\n\t- ": `:4: bad YAML.*not tabs`,
	"jobs: [":                            `:1: bad YAML`,
	"jobs: @":                            `:1: bad YAML`,
	"jobs:\n- name: caf\xe9":             `:2: bad YAML.*UTF-8`,
	job:                                  `:2: .*exactly one of cron, fixed_rate and fixed_delay`,
	job + "  corn: x":                    `:4: unknown key "corn"; a job takes at_least_for, .*cron`,
	job + "  Name: c":                    `:4: "Name" is given twice, first on line 2`,
	job + "- {name: a, command: b}":      `:4: duplicate name "a", first used on line 2`,
	job + "---\n" + job:                  `:4: a second YAML document`,
	job + "  cron: */5 * * * *":          `:4: bad YAML.*quotes`,
	job + " cron: x\n\n# end\n":          `:4: bad YAML.*indent`,
	"```yaml\n" + job:                    `:1: bad YAML.*Markdown`,
	"url:\u00a0x\n" + job:                `:2: bad YAML.*no-break space`,
	job + "  cron: @daily":               `:4: bad YAML.*quotes`,
	job + "  cron: *daily":               `:4: bad YAML.*anchor`,
	job + "  cron: 0 0 30 2 *":           `:4: .*never`,
	job + "  cron:":                      `:4: cron: it has no value`,
	job + "  dir: ~":                     `:4: dir: YAML reads ~ as no value; put it in quotes`,
	job + "  zone: Mars":                 `:4: zone: unknown time zone "Mars"`,
	job + "  fixed_rate: P1M":            `:4: fixed_rate: .*PT1M`,
	job + "  at_most_for: 0":             `:4: at_most_for: it must be above zero`,
	job + "  overlap: true":              `:4: overlap: "true" is not a whole number`,
	job + "  local: maybe":               `:4: local: "maybe" is neither`,
	job + "  env: [A=b]":                 `:4: env must be a mapping`,
	job + "  env: {A=b}":                 `:4: env: write each`,
	job + "  output: file":               `:4: output: "file" is neither log nor raw`,
	job + "  user: no-such-account":      `:4: user: cannot find the user`,
	job + "  on_failure: []":             `:4: on_failure: the list must start`,
	job + "defaults: {cron: '@daily'}":   `:4: unknown key "cron"; defaults takes`,
	job + "defaults: [a]":                `:4: defaults must be a mapping`,
	job + "url_file: a\nurl: b":          `:4: both url and url_file`,
	job + "url_file: no/such/file":       `:4: url_file: .*no/such/file`,
	"0 * * * * ./job":                    `: this looks like a crontab.*shedlock import`,
	"A=b\r\n*/5\t* * * mon a: b\r\n":     `: this looks like a crontab`,
	"# nightly\n@daily ./jobs":           `: this looks like a crontab`,
	job + "  dir: \"\\0\"":               `:4: dir: .*NUL`,

	job + "  fixed_rate: 1h\n  at_least_for: 2s\n  at_most_for: 1s": `:5: at_least_for \(2s\) is above at_most_for \(1s\)`,
	job + "  fixed_delay: 1h\ndefaults: {retries: 1}":               `:4: job "a": fixed_delay has no ticks to retry.*leave out retries`,
	job + "  cron: 0 0 30 2 *\n  enabled: false":                    `:4: .*never`,
	job + "url: ${NOT_SET_ANYWHERE}":                                `:4: url: the variable \$\{NOT_SET_ANYWHERE\} is unset`,
	job + "url: mysql://u:a$hunter2@db":                             `:4: url: .* as %24$`,
	job + "url:mysql://u:hunter2@db: x":                             `:4: unknown key "url"`,

	strings.Repeat("#", MaxBytes+1):                   `: the file is over the limit of 2 MiB`,
	strings.Repeat("[", 40) + strings.Repeat("]", 40): `:1: .*limit of 32 levels`,
	strings.Repeat("[", 20000):                        `:1: .*limit of 32 levels`,
	"jobs: &a [*a]":                                   `:1: .*limit of 32 levels`,
	"&a {<<: *a}":                                     `:1: .*limit of 32 levels`,
	"{" + strings.Repeat("a,", maxMarks):              `: the file is over the limit of 300000 of the marks`,
	aliasBomb():                                       `:\d+: with its aliases expanded`,

	"- &a " + strings.Repeat("a", 1<<16) + strings.Repeat("\n- *a", 300): `:\d+: with its aliases expanded`,
}

func TestFaultsNameFileAndLine(t *testing.T) {
	for text, want := range faults {
		_, err := load(text)
		if err == nil || !regexp.MustCompile(`^jobs\.yaml`+want).MatchString(err.Error()) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q gave %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Setenv("SHEDLOCK_URL", "memory:")
	f.Add(sample(f))
	f.Add("x-a: &a {fixed_rate: 1s, env: &e {A: b}}\n" + job + "  <<: [*a]\n  env: {<<: *e}")
	for text := range faults {
		if len(text) < 200 {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := load(text)
		if _, placed := errors.AsType[*Error](err); err != nil && !placed {
			t.Fatalf("an error without a place: %v", err)
		}
		for i := 0; err == nil && i < len(file.Jobs); i++ {
			if c := file.Jobs[i].Command; (c.Script == "") == (c.Args == nil) {
				t.Fatalf("job %d has the command %+v", i, c)
			}
		}
	})
}

func BenchmarkTenThousandJobs(b *testing.B) {
	var text strings.Builder
	text.WriteString("jobs:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "- {name: job-%d, cron: '0 %d * * * ?', zone: Asia/Shanghai, at_most_for: 20m, at_least_for: 30s, command: ./job}\n", i, i%60)
	}
	for b.Loop() {
		if _, err := load(text.String()); err != nil {
			b.Fatal(err)
		}
	}
}
