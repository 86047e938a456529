package shedlock_test

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func ExampleConfigError_Describe() {
	err := shedlock.New(memory.New()).Validate(shedlock.Config{Name: "Wait", Wait: -time.Second})
	fmt.Println(err)
	if bad, ok := errors.AsType[*shedlock.ConfigError](err); ok {
		fmt.Println(bad.Describe(func(f shedlock.Field) string { return "--" + strings.ToLower(string(f)) }))
	}
	// Output:
	// shedlock: invalid configuration: Wait (-1s) is negative (lock "Wait")
	// --wait (-1s) is negative (lock "Wait")
}
