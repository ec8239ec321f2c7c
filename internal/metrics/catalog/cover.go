package catalog

import (
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// Cover is one selector that stands for several of the same shape, since a
// server's cost is mostly by the selector. It may pick other series too.
type Cover struct {
	Selector
	// Members are the selectors that it stands for.
	Members []Selector
	// Apart lists the labels in which they differ.
	Apart []string
}

// Covers returns few selectors that pick all that the given ones do.
func Covers(selectors []Selector) []Cover {
	// A condition that is asked for both ways is left to the reader.
	positive := map[[2]string]bool{}
	for _, s := range selectors {
		for _, m := range s.Matchers {
			if !m.negated {
				positive[[2]string{m.label, m.value}] = true
			}
		}
	}
	var covers []Cover
	byShape := map[string]int{}
	for _, s := range selectors {
		var shape strings.Builder
		for _, m := range s.Matchers {
			if m.negated && !positive[[2]string{m.label, m.value}] {
				shape.WriteString(m.String())
			} else {
				shape.WriteString(m.label)
			}
			shape.WriteByte(',')
		}
		i, known := byShape[shape.String()]
		if !known {
			i, byShape[shape.String()], covers = len(covers), len(covers), append(covers, Cover{})
		}
		covers[i].Members = append(covers[i].Members, s)
	}
	for i := range covers {
		covers[i].merge()
	}
	return covers
}

func (c *Cover) merge() {
	column := func(of func(Selector) Matcher) (distinct Matchers) {
		for _, s := range c.Members {
			if m := of(s); !slices.ContainsFunc(distinct, m.equal) {
				distinct = append(distinct, m)
			}
		}
		return distinct
	}
	if names := column(func(s Selector) Matcher { return Is(model.MetricNameLabel, s.Name) }); len(names) > 1 {
		c.add(names)
	} else {
		c.Name = names[0].value
	}
	for i := range c.Members[0].Matchers {
		c.add(column(func(s Selector) Matcher { return s.Matchers[i] }))
	}
}

// add asks for any one of some conditions on a label.
func (c *Cover) add(either Matchers) {
	if len(either) == 1 {
		c.Matchers = append(c.Matchers, either[0])
		return
	}
	c.Apart = append(c.Apart, either[0].label)
	patterns := make([]string, len(either))
	for i, m := range either {
		switch {
		case m.negated:
			return
		case m.pattern == nil:
			patterns[i] = literal(m.value)
		case strings.Contains(m.value, "(?"):
			// Its flags must not reach the next. Others stay bare: Prometheus looks plain alternatives up.
			patterns[i] = "(?:" + m.value + ")"
		default:
			patterns[i] = m.value
		}
	}
	c.Matchers = append(c.Matchers, Like(either[0].label, strings.Join(patterns, "|")))
}

// Holds reports whether a member picks a series that the Cover picked. It needs
// only the labels of Apart.
func (c Cover) Holds(member Selector, series model.Metric) bool {
	if c.Name == "" && string(series[model.MetricNameLabel]) != member.Name {
		return false
	}
	return !slices.ContainsFunc(member.Matchers, func(m Matcher) bool { return slices.Contains(c.Apart, m.label) && !m.Matches(series) })
}
