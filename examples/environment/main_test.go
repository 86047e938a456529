package main

import (
	"context"
	"fmt"
	"os"
)

func Example() {
	for _, url := range []string{"", "memory:"} {
		_ = os.Setenv("SHEDLOCK_URL", url)
		fmt.Println(run(context.Background()))
	}
	// Output:
	// set SHEDLOCK_URL to a store that all nodes share
	// writing the report
	// <nil>
}
