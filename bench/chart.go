package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"os"
)

// writeChart draws a bar for each verdict's score. It has no background, and its colours
// are of middle lightness, so it reads on a light page and on a dark one.
func writeChart(path string, verdicts []verdict) error {
	const (
		top, line, letter = 44, 24, 7
		// A bar is so long at the target, and is cut off at longest times that.
		unit, longest    = 120, 3
		ink, met, missed = "#767c85", "#2f81c7", "#d1651b"
	)
	var svg bytes.Buffer
	left := 0
	for _, v := range verdicts {
		left = max(left, 16+letter*len(v.subject+": "+v.goal))
	}
	width := left + (longest+1)*unit
	bottom := top + line*len(verdicts)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Lethe's results as multiples of their targets</title>
<g font-family="sans-serif" font-size="13" fill="%s" stroke="none">
<text x="%d" y="%d" text-anchor="middle">Result as a multiple of its target; longer is better</text>
`, width, bottom+line, ink, left+unit, top-line)
	for i, v := range verdicts {
		y, length, colour, note := top+line*i, unit*min(v.score, longest), met, ""
		if !v.met() {
			colour, note = missed, ", missed"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+13, html.EscapeString(v.subject+": "+v.goal))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&svg, "<text x=\"%.1f\" y=\"%d\">%.2f%s</text>\n", float64(left+8)+max(length, unit), y+13, math.Floor(100*min(v.score, 99))/100, note)
	}
	fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="%s" stroke-dasharray="4 3"/>
<text x="%[1]d" y="%[5]d" text-anchor="middle">target</text>
</g>
</svg>
`, left+unit, top-8, bottom, ink, bottom+16)
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
