// Package quickstart spares "shedlock run" a garbage collection at its start.
//
// The stores' clients allocate just enough in their init functions to trigger
// one, which a short run never needs. It is over before main could prevent it,
// but a package with so few imports is initialized before most of them.
package quickstart

import (
	"os"
	"runtime/debug"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == "run" && os.Getenv("GOGC") == "" {
		// This moves the first collection from a heap of 4 MB to one of 8.
		debug.SetGCPercent(200)
	}
}
