package providers

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// secretsOf returns the passwords in u, in each spelling that a client might
// quote, longest first.
func secretsOf(u *url.URL) []string {
	var plain []string
	if password, _ := u.User.Password(); password != "" {
		plain = append(plain, password)
	} else if u.Scheme == "nats" {
		plain = append(plain, u.User.Username()) // It is a token.
	}
	for key, values := range u.Query() {
		if key = strings.ToLower(key); strings.Contains(key, "pass") || strings.Contains(key, "secret") || strings.Contains(key, "token") {
			plain = append(plain, values...)
		}
	}
	var secrets []string
	for _, s := range plain {
		if s != "" {
			secrets = append(secrets, s, url.QueryEscape(s), url.PathEscape(s), url.UserPassword("", s).String()[1:])
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// redact returns err without the secrets. If it had any, its chain is hidden
// too, but for [errors.Is].
func redact(err error, secrets []string) error {
	text := err.Error()
	for _, s := range secrets {
		text = strings.ReplaceAll(text, s, "***")
	}
	if text == err.Error() {
		return err
	}
	return &redacted{text, func(target error) bool { return errors.Is(err, target) }}
}

type redacted struct {
	text string
	is   func(error) bool
}

func (r *redacted) Error() string        { return r.text }
func (r *redacted) Is(target error) bool { return r.is(target) }
