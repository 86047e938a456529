// Bench measures this library beside its peers on real servers, and prints the
// figures as Markdown.
//
// Every figure is the median of several rounds, in which the contenders take
// turns. For example:
//
//	go run ./integration/bench -stores redis -cases 'lock/256$,skip/1$'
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
	rounds  int
	round   time.Duration
	cases   *regexp.Regexp
	only    string
	verbose bool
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
	chart := flag.String("chart", "", "write an SVG chart of the main ratios to this `file`")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.IntVar(&s.rounds, "rounds", 5, "rounds for each case")
	flag.DurationVar(&s.round, "round", 200*time.Millisecond, "length of one contender's round")
	flag.StringVar(&s.only, "only", "", "measure only the contender of this name, such as "+ourName)
	flag.BoolVar(&s.verbose, "v", false, "log every contender, not only the fastest peer")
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
	if *chart != "" {
		err = errors.Join(err, os.WriteFile(*chart, []byte(rep.chart()), 0o644))
	}
	return err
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
