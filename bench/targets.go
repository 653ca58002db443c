package main

import (
	"fmt"
	"time"
)

// A target judges the medians of Lethe and, if it names peers, of the fastest of those.
type target struct {
	peers []side
	judge func(lethe, peer measurement) verdict
}

type verdict struct {
	subject, goal, finding string
	// score is 1 at the target, 2 at twice as good, and below 1 for a miss.
	score float64
}

func (v verdict) met() bool { return v.score >= 1 }

func (v verdict) about(subject string) verdict {
	v.subject = subject
	return v
}

// A peer is one program, with the settings that may suit it best.
type peer struct {
	name  string
	sides []side
}

func (s side) asPeer(name string) peer { return peer{name, []side{s}} }

func times(want float64, p peer) target {
	return target{p.sides, func(lethe, peer measurement) verdict {
		ratio := lethe.Rate / peer.Rate
		return verdict{goal: fmt.Sprintf("%.3gx %s", want, p.name), finding: fmt.Sprintf("%.2fx", ratio), score: ratio / want}
	}}
}

func lessDisk(p peer) target {
	return target{p.sides, func(lethe, peer measurement) verdict {
		return verdict{
			goal:    "less disk than " + p.name,
			finding: fmt.Sprintf("%s bytes an event beside %s", grouped(lethe.DiskPerEvent), grouped(peer.DiskPerEvent)),
			score:   peer.DiskPerEvent / lethe.DiskPerEvent,
		}
	}}
}

// under judges one of Lethe's own figures.
func under(limit float64, unit string, figure func(measurement) float64) target {
	return target{judge: func(lethe, _ measurement) verdict {
		got := figure(lethe)
		return verdict{goal: fmt.Sprintf("under %g %s", limit, unit), finding: rounded(got) + " " + unit, score: limit / got}
	}}
}

func underMiB(limit float64) target {
	return under(limit, "MiB", func(m measurement) float64 { return m.PeakMiB })
}

func takesUnder(limit time.Duration) target {
	return under(limit.Seconds()*1000, "ms each", func(m measurement) float64 { return 1000 / m.Rate })
}

// flatMemory compares with the same work on fewer events.
func flatMemory(smaller ...side) target {
	const most = 1.25
	return target{smaller, func(lethe, smaller measurement) verdict {
		ratio := lethe.PeakMiB / smaller.PeakMiB
		return verdict{
			goal:    fmt.Sprintf("at most %gx the memory of the smaller size", most),
			finding: fmt.Sprintf("%.2fx, %.0f MiB", ratio, lethe.PeakMiB), score: most / ratio,
		}
	}}
}

// waitsUnder judges a side that uses [trial.besideWriter].
func waitsUnder(milliseconds float64) target {
	return under(milliseconds, "ms for the longest write", func(m measurement) float64 { return m.LongestWriteMs })
}
