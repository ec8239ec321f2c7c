package outbound

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	maxExcerpt = 256
	// Hiding shorter strings would garble ordinary words and protect nothing.
	minSecret = 6
)

var errInvalidURL = errors.New("the address is not a valid URL: write it as http://host/path or https://host/path")

// ParseURL parses an http or https URL. Unlike url.Parse, it never quotes its input.
func ParseURL(raw string) (*url.URL, error) { return parseURL(raw, "http", "https") }

func parseURL(raw string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, errInvalidURL
	}
	return u, nil
}

// Origin is the part of a URL that is safe to show: its scheme, host and port.
func Origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// Redact takes an error straight from an http.Client and keeps only the origin
// of its URL, because chat webhooks carry their secret in the path or query.
func Redact(err error) error {
	var failed *url.Error
	if !errors.As(err, &failed) {
		return err
	}
	u, invalid := ParseURL(failed.URL)
	switch {
	case failed.Op == "parse":
		return errInvalidURL
	case errors.As(failed.Err, new(*url.Error)):
		return Redact(failed.Err)
	case strings.Contains(failed.Err.Error(), "Location header"):
		return errors.New("the server redirected to an invalid address")
	case invalid != nil:
		return failed.Err
	}
	return fmt.Errorf("%s: %w", Origin(u), failed.Err)
}

// Excerpt makes a server's text fit for an event: one short printable line,
// with the given secrets hidden.
func Excerpt(text string, secrets ...string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, s := range slices.SortedFunc(slices.Values(secrets), longestFirst) {
		if len(s) >= minSecret {
			text = strings.ReplaceAll(text, s, "[hidden]")
		}
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxExcerpt {
		return string(line[:maxExcerpt]) + "…"
	}
	return string(line)
}

// secretsOf lists the parts of a request that an error page may echo.
func secretsOf(req *http.Request) []string {
	u := req.URL
	password, _ := u.User.Password()
	secrets := []string{u.User.Username(), password, u.Path, u.EscapedPath(), u.RawQuery}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	for name, values := range req.Header {
		if isPublicHeader(name) {
			continue
		}
		for _, v := range values {
			_, credential, _ := strings.Cut(v, " ")
			secrets = append(secrets, v, credential)
		}
	}
	return secrets
}
