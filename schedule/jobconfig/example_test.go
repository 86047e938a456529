package jobconfig_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
	"github.com/shedlock-go/shedlock/schedule/jobconfig"
)

func Example() {
	var config struct {
		Jobs []jobconfig.Job `json:"jobs"`
	}
	err := json.Unmarshal([]byte(`{"jobs": [
		{"name": "billing", "cron": "0 0 2 * * *", "zone": "GMT+8", "at_most_for": "PT20M", "retries": 2},
		{"name": "outbox", "fixed_delay": 1500, "jitter": null},
		{"name": "sweep", "fixed_rate": "1d", "enabled": false}
	]}`), &config)
	if err != nil {
		log.Fatal(err)
	}
	work := func(context.Context) error { return nil }
	tasks := map[string]func(context.Context) error{"billing": work, "outbox": work, "sweep": work}

	s := schedule.New(shedlock.New(memory.New()))
	for _, job := range config.Jobs {
		// A name with no task is an error too.
		if err := s.Add(job.WithTask(tasks[job.Name])); err != nil {
			log.Fatal(err)
		}
	}
	for _, job := range s.Jobs() {
		fmt.Printf("%s: %s\n", job.Name, job.Schedule)
	}
	// Output:
	// billing: 0 0 2 * * * (+08:00)
	// outbox: 1.5s after each run
	// sweep: disabled
}
