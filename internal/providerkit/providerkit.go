// Package providerkit has the small parts that several providers need.
package providerkit

import (
	"fmt"

	"github.com/shedlock-go/shedlock"
)

// Only returns the outcome of a batch of one.
func Only(errs []error, err error) error {
	if err != nil {
		return err
	}
	return errs[0]
}

// Healthy returns a finding that needs no action.
func Healthy(check, format string, args ...any) shedlock.Finding {
	return shedlock.Finding{Check: check, Severity: shedlock.Healthy, Detail: fmt.Sprintf(format, args...)}
}
