package catalog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/common/model"
)

// Matcher is one condition on a label. As in PromQL, a missing label is empty.
type Matcher struct {
	label, value string
	negated      bool
	// pattern is compiled on first use, because most Matchers are only printed.
	pattern func() *regexp.Regexp
}

// Is matches a label that equals value.
func Is(label, value string) Matcher { return Matcher{label: label, value: value} }

// Like matches a label whose whole value fits a regular expression. Matches panics
// on an invalid one, so users' text must be checked or quoted first.
func Like(label, pattern string) Matcher {
	compile := func() *regexp.Regexp { return regexp.MustCompile("^(?s:" + pattern + ")$") }
	return Matcher{label: label, value: pattern, pattern: sync.OnceValue(compile)}
}

// Not returns the opposite condition.
func (m Matcher) Not() Matcher {
	m.negated = !m.negated
	return m
}

// Label is the name of the label that m looks at.
func (m Matcher) Label() string { return m.label }

// Matches reports whether a series meets the condition.
func (m Matcher) Matches(series model.Metric) bool {
	value := string(series[model.LabelName(m.label)])
	if m.pattern != nil {
		return m.pattern().MatchString(value) != m.negated
	}
	return (value == m.value) != m.negated
}

// String returns the condition in PromQL, whose strings are quoted as Go's are.
func (m Matcher) String() string {
	op := "="
	switch {
	case m.pattern != nil && m.negated:
		op = "!~"
	case m.pattern != nil:
		op = "=~"
	case m.negated:
		op = "!="
	}
	return m.label + op + strconv.Quote(m.value)
}

// Matchers are conditions that must all hold.
type Matchers []Matcher

// Matches reports whether a series meets every condition.
func (ms Matchers) Matches(series model.Metric) bool {
	return !slices.ContainsFunc(ms, func(m Matcher) bool { return !m.Matches(series) })
}

func (ms Matchers) and(more ...Matcher) Matchers { return slices.Concat(ms, more) }

// Selector picks series by name and labels.
type Selector struct {
	Name     string
	Matchers Matchers
}

// Suffix returns the selector of a histogram's "_bucket", "_sum" or "_count".
func (s Selector) Suffix(suffix string) Selector { return Selector{s.Name + suffix, s.Matchers} }

// Matches reports whether a series, with its __name__ label, is selected.
func (s Selector) Matches(series model.Metric) bool {
	return string(series[model.MetricNameLabel]) == s.Name && s.Matchers.Matches(series)
}

// String returns the selector in PromQL.
func (s Selector) String() string {
	parts := make([]string, len(s.Matchers))
	for i, m := range s.Matchers {
		parts[i] = m.String()
	}
	return s.Name + "{" + strings.Join(parts, ",") + "}"
}

// literal makes text match only itself in a pattern.
func literal(text string) string { return regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD")) }

// oneOf is a pattern for exactly these values.
func oneOf(values []string) string {
	quoted := make([]string, len(values))
	for i, v := range values {
		quoted[i] = literal(v)
	}
	return strings.Join(quoted, "|")
}
