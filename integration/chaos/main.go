// Chaos has five nodes and a stream of one-shot processes contend for locks on a
// real store while a seeded schedule of faults hits them, their network, their
// clocks and the store. It records what every task saw, checks that history, and
// prints a Markdown table.
//
//	go run ./integration/chaos -stores redis,mysql -faults 10 -acquisitions 0 -seed 7
//
// The seed fixes the schedule of faults, not the timing of the processes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9/logging"
)

func main() {
	beNodeIfAsked()
	log.SetFlags(log.Ltime)
	logging.Disable() // go-redis would report each probe of a server that is down.
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var p plan
	names := flag.String("stores", "", "stores to try, with commas between them (default all)")
	parallel := flag.Int("parallel", 2, "stores to try at a time")
	flag.Uint64Var(&p.seed, "seed", rand.Uint64N(1e6), "seed of the schedule of faults")
	flag.IntVar(&p.faults, "faults", 100, "least number of faults")
	flag.IntVar(&p.acquisitions, "acquisitions", 100_000, "least number of acquisitions")
	flag.DurationVar(&p.soak, "soak", 0, "least time to run; if set, memory and goroutines must stay flat")
	flag.DurationVar(&p.grace, "grace", lease, "time allowed for work to resume beyond one lease")
	flag.StringVar(&p.keep, "keep", "", "`folder` in which to keep the histories and the nodes' logs")
	flag.Func("only", "kinds of fault to use, as the log names them, with commas between them (default all)", func(text string) error {
		p.only = strings.Split(text, ",")
		return nil
	})
	stepClocks := flag.Bool("step-clocks", true, "step the nodes' whole wall clocks, which needs a special build; else only some ticks")
	flag.Parse()

	chosen := stores
	if *names != "" {
		chosen = nil
		for name := range strings.SplitSeq(*names, ",") {
			i := slices.IndexFunc(stores, func(s *store) bool { return s.name == name })
			if i < 0 {
				return fmt.Errorf("unknown store %q; the known ones are %v", name, stores)
			}
			chosen = append(chosen, stores[i])
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "shedlock-chaos-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log.Printf("seed %d", p.seed)
	if *stepClocks {
		log.Print("building nodes whose clocks can be set, which takes minutes the first time")
		p.binary, err = buildNode(ctx, dir)
	} else {
		p.binary, err = os.Executable()
	}
	if err != nil {
		return err
	}

	rows, failures := make([]string, len(chosen)), make([]error, len(chosen))
	slots := make(chan struct{}, max(1, *parallel))
	var wg sync.WaitGroup
	for i, s := range chosen {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			o, err := p.try(ctx, s, log.Printf)
			if err == nil {
				rows[i], err = o.row(s), o.verdict()
				log.Print(rows[i])
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s, with seed %d: %w", s.name, p.seed, err)
				log.Print(failures[i])
			}
		})
	}
	wg.Wait()
	fmt.Print(tableHead, strings.Join(rows, ""))
	return errors.Join(failures...)
}
