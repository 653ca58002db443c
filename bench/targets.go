package main

import "fmt"

// A target judges the medians of Lethe and of the row's fastest peer, which is
// nil if no peer ran. An empty finding means that there is nothing to judge.
type target func(lethe measurement, peer *measurement) (finding string, met bool)

func timesPeer(want float64) target {
	return func(lethe measurement, peer *measurement) (string, bool) {
		if peer == nil {
			return "", false
		}
		ratio := lethe.Rate / peer.Rate
		return fmt.Sprintf("%.2fx the fastest peer; the target is %gx", ratio, want), ratio >= want
	}
}

func underMiB(limit float64) target {
	return func(lethe measurement, _ *measurement) (string, bool) {
		return fmt.Sprintf("%.0f MiB at the peak; the target is under %g", lethe.PeakMiB, limit), lethe.PeakMiB < limit
	}
}

func keepsRate(want float64) target {
	return func(lethe measurement, _ *measurement) (string, bool) {
		return fmt.Sprintf("the last tenth at %.0f%% of the first (%.0f%% of the fastest); the target is %.0f%%",
			100*lethe.LastOverFirst, 100*lethe.LastOverFastest, 100*want), lethe.LastOverFirst >= want
	}
}

// flatMemory judges a row whose peer is the same work on a tenth of the events.
func flatMemory(most float64) target {
	return func(lethe measurement, tenth *measurement) (string, bool) {
		if tenth == nil {
			return "", false
		}
		ratio := lethe.PeakMiB / tenth.PeakMiB
		return fmt.Sprintf("%.0f MiB at the peak, %.2fx that for a tenth of the events; the target is at most %gx", lethe.PeakMiB, ratio, most), ratio <= most
	}
}
