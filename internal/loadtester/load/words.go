package load

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// piece matches the next part of a command line that a shell would take literally.
var piece = regexp.MustCompile(`^(?:` +
	`([ \t]+)` + // a space between words
	`|'([^']*)'` +
	`|"((?:[^"\\$\x60]|\\(?s:.))*)"` +
	`|\\((?s:.))` +
	`|([^ \t\n'"\\$\x60|&;<>()]+))`)

var quotedEscape = regexp.MustCompile(`\\(["\\$\x60])|\\\n`)

// split cuts a command line into words as sh would. It refuses whatever sh
// would interpret, such as pipes and variables, rather than pass it on as text.
func split(command string) ([]string, error) {
	var words []string
	between := true
	for rest := strings.TrimSpace(command); rest != ""; {
		m := piece.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("shell syntax (%q) is %w", rest[:1], ErrNotBuiltIn)
		}
		rest = rest[len(m[0]):]
		if m[4] == "\n" { // A continued line.
			continue
		}
		if m[1] != "" {
			between = true
			continue
		}
		if between {
			words, between = append(words, ""), false
		}
		words[len(words)-1] += m[2] + quotedEscape.ReplaceAllString(m[3], "$1") + m[4] + m[5]
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

// flagError tells an option that only the real program has from a bad value.
func flagError(err error) error {
	if text := err.Error(); strings.Contains(text, "not defined") || strings.HasPrefix(text, "unknown") {
		return fmt.Errorf("an option is %w (%s)", ErrNotBuiltIn, text)
	}
	return err
}
