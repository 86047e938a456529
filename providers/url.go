package providers

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

const maxURLBytes = 8 << 10

var errEscape = errors.New("write special characters in the user, password and parameters percent-encoded: " +
	"@ as %40, / as %2F, ? as %3F, # as %23, % as %25, ; as %3B and a space as %20")

// parseURL is [url.Parse] for a URL that may list several hosts and hold a
// password. Its errors quote nothing, as any part may be a mistyped password.
func parseURL(raw string) (*url.URL, error) {
	if len(raw) > maxURLBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxURLBytes)
	}
	raw = strings.TrimSpace(strings.TrimPrefix(raw, "\uFEFF"))
	scheme, rest, found := strings.Cut(raw, ":")
	// A file's path may look like anything, and holds no password.
	isFile := strings.EqualFold(scheme, "sqlite")
	switch {
	case raw == "":
		return nil, errors.New("it is empty; give one such as postgres://user:password@host/db")
	case strings.EqualFold(scheme, "jdbc"):
		return nil, jdbcAdvice(rest)
	case !found || !isScheme(scheme) || !strings.HasPrefix(rest, "/") && strings.Contains(rest, "@") && !isFile:
		return nil, errors.New("it must start with a scheme, as in " + sqlForms + "; a driver's own connection string is not read")
	case strings.Contains(rest, "#"):
		return nil, errEscape
	case !isFile:
		if err := checkPunctuation(rest); err != nil {
			return nil, err
		}
	}
	hosts, rest, err := cutHosts(rest)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(scheme + ":" + rest)
	if err != nil {
		return nil, errEscape
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil {
		return nil, errEscape
	}
	u.Host = hosts
	return u, nil
}

// checkPunctuation refuses the slips after the scheme that would turn a password
// into part of the host or path, which errors show.
func checkPunctuation(s string) error {
	s, _, _ = strings.Cut(s, "?")
	at, trimmed := strings.LastIndex(s, "@"), strings.TrimLeft(s, "/")
	if first, _, _ := strings.Cut(trimmed, "/"); len(s)-len(trimmed) != 2 && at >= 0 && strings.Contains(first, ":") {
		return errors.New("put two slashes before the user, as in mysql://user:password@host:3306/db")
	}
	place := s[at+1:]
	if i := strings.IndexAny(place, "&; "); i >= 0 && strings.Contains(place[i:], "=") {
		return errors.New("parameters start with ? and are joined by &, as in mysql://host/db?table=locks&timezone=UTC")
	}
	return nil
}

// cutHosts takes the hosts out of what follows the scheme, and leaves a
// stand-in that [url.Parse] accepts.
func cutHosts(s string) (hosts, rest string, err error) {
	authority, ok := strings.CutPrefix(s, "//")
	if !ok {
		return "", s, nil
	}
	var tail string
	if end := strings.IndexAny(authority, "/?"); end >= 0 {
		authority, tail = authority[:end], authority[end:]
	}
	// A later @ means that a bare / or ? in the password ended the authority.
	// Only a parameter after a path may have one.
	if path, _, _ := strings.Cut(tail, "?"); authority != "" && strings.Contains(tail, "@") && (path == "" || strings.Contains(path, "@")) {
		return "", "", errEscape
	}
	start := strings.LastIndex(authority, "@") + 1
	hosts = authority[start:]
	if strings.Contains(hosts, "(") {
		return "", "", errors.New("write the host without tcp(...) or unix(...), as in mysql://user:password@host:3306/db or mysql://user:password@/db?socket=PATH")
	}
	for host := range strings.SplitSeq(hosts, ",") {
		_, port, _ := strings.Cut(host[strings.LastIndex(host, "]")+1:], ":")
		blank := strings.ContainsFunc(host, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
		if blank || strings.Trim(port, "0123456789") != "" || host == "" && hosts != "" {
			return "", "", errors.New("each host must be written as HOST or HOST:PORT, with commas and no spaces between them")
		}
	}
	return hosts, "//" + authority[:start] + "host" + tail, nil
}

func isScheme(s string) bool {
	u, err := url.Parse(s + ":")
	return err == nil && u.Scheme != ""
}

// describe returns the part of u that is safe to show.
func describe(u *url.URL) string {
	if u.Host == "" {
		return u.Scheme + ":" + u.Opaque + u.EscapedPath()
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}
