package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/serin-dev/serin/internal/metrics/catalog"
)

// coverLabel tells which part of a census query gave a sample.
const coverLabel = "serin_cover"

// Census says which selectors have series. For each it holds some of their
// labels: those that were asked for, and those that tell it from its like.
type Census map[string][]model.Metric

// Of returns the labels of a selector's series, or nil if it has none.
func (c Census) Of(s catalog.Selector) []model.Metric { return c[s.String()] }

// TakeCensus looks for the series of all selectors in one query, over a length of time that ends at a time.
func TakeCensus(ctx context.Context, q Querier, selectors []catalog.Selector, labels []string, length time.Duration, at time.Time) (Census, error) {
	covers := catalog.Covers(selectors)
	parts := make([]string, len(covers))
	for i, cover := range covers {
		parts[i] = fmt.Sprintf(`label_replace(count by (%s) (last_over_time(%s[%dms])), %q, "%d", "", "")`,
			strings.Join(slices.Concat(cover.Apart, labels), ","), cover.Selector, length.Milliseconds(), coverLabel, i)
	}
	if len(parts) == 0 {
		// This still shows whether the server answers.
		parts = []string{"vector(0)"}
	}
	found, err := counts(ctx, q, strings.Join(parts, " or "), at)
	byCover := map[model.LabelValue][]model.Metric{}
	for _, sample := range found {
		byCover[sample.Metric[coverLabel]] = append(byCover[sample.Metric[coverLabel]], sample.Metric)
	}
	census := Census{}
	for i, cover := range covers {
		for _, member := range cover.Members {
			if ctx.Err() != nil {
				return nil, cmp.Or(err, ctx.Err())
			}
			var held []model.Metric
			for _, series := range byCover[model.LabelValue(strconv.Itoa(i))] {
				if cover.Holds(member, series) {
					held = append(held, series)
				}
			}
			if len(held) > 0 {
				census[member.String()] = held
			}
		}
	}
	return census, err
}
