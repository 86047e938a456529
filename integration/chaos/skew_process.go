//go:build chaosclock

package main

import "time"

// setSkew steps the wall clock of the whole process; see buildNode.
func setSkew(d time.Duration) { time.SkewSeconds = int64(d / time.Second) }

func wallClock() time.Time { return time.Now() }
