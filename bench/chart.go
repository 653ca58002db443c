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
		width, left, top, line = 960, 500, 44, 24
		// A bar is so long at the target, and is cut off at longest times that.
		unit, longest    = 120, 3
		ink, met, missed = "#767c85", "#2f81c7", "#d1651b"
	)
	var svg bytes.Buffer
	bottom := top + line*len(verdicts)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="%s">
<title>Lethe's results as multiples of their targets</title>
<text x="%d" y="%d" text-anchor="middle">Result as a multiple of its target; longer is better</text>
`, width, bottom+line, ink, left+unit, top-line)
	for i, v := range verdicts {
		y, length, colour, note := top+line*i, unit*math.Min(v.score, longest), met, ""
		if !v.met() {
			colour, note = missed, ", missed"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+13, html.EscapeString(v.subject+": "+v.goal))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&svg, "<text x=\"%.1f\" y=\"%d\">%.2f%s</text>\n", left+max(length, unit)+8, y+13, math.Floor(100*v.score)/100, note)
	}
	fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="%s" stroke-dasharray="4 3"/>
<text x="%[1]d" y="%[5]d" text-anchor="middle">target</text>
</svg>
`, left+unit, top-8, bottom, ink, bottom+16)
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
