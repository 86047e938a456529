// Bench measures this library beside its peers on real servers, and prints the
// figures as Markdown.
//
// The tick cases time the last start of jobs that are due together on three
// nodes. The others count the operations of callers that never pause. For example:
//
//	go run ./integration/bench -stores redis -cases 'tick/1000$,lock'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

type settings struct {
	rounds int
	round  time.Duration
	cases  *regexp.Regexp
	only   string
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var s settings
	stores := flag.String("stores", "", "stores to measure, with commas between them (default all)")
	cases := flag.String("cases", "", "regular expressions, with commas between them, for the starts of the cases to measure (default all)")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.IntVar(&s.rounds, "rounds", 5, "rounds for each case of 256 callers")
	flag.DurationVar(&s.round, "round", 200*time.Millisecond, "length of one contender's round")
	flag.StringVar(&s.only, "only", "", "contenders to measure, with commas between them, such as "+viaScheduler+" (default all)")
	flag.Parse()

	var err error
	if s.cases, err = regexp.Compile("^(" + strings.ReplaceAll(*cases, ",", "|") + ")"); err != nil {
		return err
	}
	if s.rounds < 1 || s.round <= 0 {
		return errors.New("-rounds and -round must be positive")
	}
	chosen, err := choose(*stores)
	if err != nil {
		return err
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	defer removeCommand()
	var rep report
	for _, t := range chosen {
		if failure := s.measureStore(ctx, t, &rep); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", t.name, failure))
		}
	}
	fmt.Print(rep.markdown())
	return err
}

func (s *settings) wants(p peer) bool {
	return s.only == "" || slices.Contains(strings.Split(s.only, ","), p.name)
}

// measureStore starts a server and adds the chosen cases to rep.
func (s *settings) measureStore(ctx context.Context, t *target, rep *report) (failures error) {
	server, err := t.server.Start(ctx)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // The figures stand however the server ends.
	if t.jit {
		_, failures = (&settings{rounds: 5, round: time.Second}).measureThroughput(ctx, t, lock, server.URL)
	}
	succeeded := func(what, figure any, err error) bool {
		if err != nil {
			figure, failures = err, errors.Join(failures, fmt.Errorf("%v: %w", what, err))
		}
		log.Printf("%s %v: %v", t.name, what, figure)
		return err == nil
	}
	for _, c := range tickCases {
		if s.cases.MatchString(c.String()) && !t.noTicks && (!t.slow || c.jobs <= 100) {
			if t.slow {
				c.period, c.rounds = c.period*10, 5
			}
			if row, err := s.measureTick(ctx, t, c, server.URL, server.Addr); succeeded(c, row, err) {
				rep.ticks = append(rep.ticks, row)
			}
		}
	}
	for _, w := range workloads {
		if s.cases.MatchString(w.String()) {
			if row, err := s.measureThroughput(ctx, t, w, server.URL); succeeded(w, row, err) {
				rep.rows = append(rep.rows, row)
			}
		}
	}
	for _, scenario := range scenarios {
		if s.cases.MatchString(scenario.name) && (!t.slow || !scenario.large) {
			if figure, err := scenario.run(ctx, t, server.URL); succeeded(scenario.name, figure, err) {
				rep.note(t.name, scenario.name, figure)
			}
		}
	}
	return failures
}

func choose(list string) ([]*target, error) {
	slices.SortFunc(targets, func(a, b *target) int { return strings.Compare(a.name, b.name) })
	if list == "" {
		return targets, nil
	}
	var chosen []*target
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(targets, func(t *target) bool { return t.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown store %q; the known ones are %v", name, targets)
		}
		chosen = append(chosen, targets[i])
	}
	return chosen, nil
}
