//go:build !chaosclock

package main

import (
	"sync/atomic"
	"time"
)

var skew atomic.Int64

// setSkew, in an ordinary build, moves only the clock that ticks are read from.
func setSkew(d time.Duration) { skew.Store(int64(d)) }

func wallClock() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
