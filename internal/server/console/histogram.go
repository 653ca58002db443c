package console

import (
	"slices"
	"strconv"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/model"
)

const (
	// chartHeight is that of the tallest bar, and minBars keeps a few bars from being wide.
	chartHeight = 100
	minBars     = 24
	maxReads    = 10_000_000
	// shownActions are offered as filters. The rest are among the suggestions.
	shownActions = 6
)

type chart struct {
	lethe.Histogram
	Bars []bar
	Peak int64
	// Further is the bound that counting further has, if it can be higher.
	Further string
}

type bar struct {
	Count  int64
	Height int64
}

func (b bar) Top() int64 { return chartHeight - b.Height }

func (c chart) End() time.Time {
	return time.Unix(c.Start.Unix()+c.Seconds*int64(len(c.Bars)), 0)
}

func (c chart) Period() string { return display.Age(time.Duration(c.Seconds) * time.Second) }

func (c chart) Frequent() []lethe.ActionCount { return c.Actions[:min(len(c.Actions), shownActions)] }

func showHistogram(v *visit) error {
	text, err := v.query()
	if err != nil {
		return err
	}
	counted, err := v.ask[lethe.Histogram](withParameters("GET /histogram", "q", text, "offset", v.Field("offset"), "reads", v.Field("bound")), nil)
	if err != nil {
		return err
	}
	c := chart{Histogram: counted}
	bound, _ := strconv.Atoi(v.Field("bound")) // the API has checked it
	if bound = max(bound, model.DefaultHistogramReads); bound < maxReads {
		c.Further = strconv.Itoa(min(10*bound, maxReads))
	}
	if counted.Total > 0 {
		padding := max(minBars-len(c.Counts), 0) / 2
		c.Start, c.Peak = time.Unix(c.Start.Unix()-int64(padding)*c.Seconds, 0), slices.Max(c.Counts)
		for _, count := range slices.Concat(make([]int64, padding), c.Counts, make([]int64, padding)) {
			// The least count must show.
			c.Bars = append(c.Bars, bar{count, max(count*chartHeight/c.Peak, 3*min(count, 1))})
		}
	}
	return v.render("histogram", c)
}
