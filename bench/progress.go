package main

import (
	"slices"
	"time"
)

// progress records how many events were durable at what time, from zero upwards.
type progress []mark

type mark struct {
	events int
	at     time.Time
}

func (p *progress) reached(events int) {
	// Zero is reached twice: at the start, and when the first batch is under way.
	if len(*p) == 0 || events > 0 {
		*p = append(*p, mark{events, time.Now()})
	}
}

// lastTenth compares the rate of the last tenth with the first and the fastest.
func (p progress) lastTenth() (overFirst, overFastest float64) {
	tenth := float64(p[len(p)-1].events) / 10
	var seconds [10]float64
	for i := range seconds {
		seconds[i] = p.secondsUntil(float64(i+1)*tenth) - p.secondsUntil(float64(i)*tenth)
	}
	return seconds[0] / seconds[9], slices.Min(seconds[:]) / seconds[9]
}

// secondsUntil interpolates, because tenths do not end where batches do.
func (p progress) secondsUntil(events float64) float64 {
	i := 1
	for i < len(p)-1 && float64(p[i].events) < events {
		i++
	}
	from, to := p[i-1], p[i]
	share := (events - float64(from.events)) / float64(to.events-from.events)
	return from.at.Sub(p[0].at).Seconds() + share*to.at.Sub(from.at).Seconds()
}
