//go:build race

package batch

import "runtime"

// On several threads, the race detector itself can crash when goroutines in a
// synctest bubble fire timers at once; see https://go.dev/issue/78156.
func init() { runtime.GOMAXPROCS(1) }
