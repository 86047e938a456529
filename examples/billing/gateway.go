package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const chargeTimeout = 30 * time.Second

// A gateway is the URL of a payment service that honours Idempotency-Key.
type gateway string

func (g gateway) charge(ctx context.Context, key string, inv invoice) error {
	ctx, cancel := context.WithTimeout(ctx, chargeTimeout)
	defer cancel()
	form := fmt.Sprintf("customer=%d&cents=%d", inv.Customer, inv.Cents)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(g), strings.NewReader(form))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Idempotency-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the gateway answered %s", response.Status)
	}
	return nil
}
