package display

import (
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	// pageRows are measured before any is written, which bounds a table's memory.
	pageRows = 500
	// widest keeps one long cell from padding every row. Such a cell sticks out.
	widest = 64
	// narrowest is as far as a column shrinks to fit a terminal.
	narrowest = 7
	gap       = "  "
)

// Column is a table's column.
type Column struct {
	Title string
	// Right aligns the cells to the right, as suits numbers.
	Right bool
	// Share, if set, lets cells be cut short so that a row fits the terminal.
	// Such columns divide the room in proportion to it.
	Share int
	// Optional leaves the column out until a cell has something in it.
	Optional bool
}

// Table writes aligned rows as they come. Without rows it writes nothing.
type Table struct {
	w       io.Writer
	screen  int
	columns []Column
	natural []int // the widest cell so far, by column; zero is left out
	rows    [][]string
	// titled is false while the titles are still to be written: at first, and again
	// when an optional column appears.
	titled bool
}

// NewTable starts a table. Screen is the terminal's width, or zero where there
// is no terminal, and then no cell is cut.
func NewTable(w io.Writer, screen int, columns ...Column) *Table {
	return &Table{w: w, screen: screen, columns: columns, natural: make([]int, len(columns))}
}

// Add adds a row, with one cell for each column. It escapes the cells in place.
func (t *Table) Add(cells ...string) error {
	for i := range cells {
		cells[i] = Escape(cells[i])
		if column := t.columns[i]; t.natural[i] == 0 && (cells[i] != "" || !column.Optional) {
			t.natural[i], t.titled = len(column.Title), false
		}
		t.natural[i] = max(t.natural[i], min(uniseg.StringWidth(cells[i]), widest))
	}
	t.rows = append(t.rows, cells)
	if len(t.rows) < pageRows {
		return nil
	}
	return t.Flush()
}

// Flush writes the rows that are held back. More may be added afterwards.
func (t *Table) Flush() error {
	if !t.titled && len(t.rows) > 0 {
		titles := make([]string, len(t.columns))
		for i, column := range t.columns {
			titles[i] = column.Title
		}
		t.rows, t.titled = slices.Insert(t.rows, 0, titles), true
	}
	widths := t.widths()
	var page strings.Builder
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			if t.screen > 0 && t.columns[i].Share > 0 {
				cell = cut(cell, widths[i])
			}
			padding := strings.Repeat(" ", max(0, widths[i]-uniseg.StringWidth(cell)))
			if t.columns[i].Right {
				line.WriteString(padding + cell + gap)
			} else {
				line.WriteString(cell + padding + gap)
			}
		}
		page.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	t.rows = t.rows[:0]
	_, err := io.WriteString(t.w, page.String())
	return err
}

// widths narrows the column that is furthest over its share, until a row fits the screen.
func (t *Table) widths() []int {
	widths := append([]int(nil), t.natural...)
	total := -len(gap)
	for _, width := range widths {
		if width > 0 {
			total += len(gap) + width
		}
	}
	for ; t.screen > 0 && total > t.screen; total-- {
		victim, most := -1, 0
		for i, width := range widths {
			if share := t.columns[i].Share; share > 0 && width > narrowest && width/share > most {
				victim, most = i, width/share
			}
		}
		if victim < 0 {
			break
		}
		widths[victim]--
	}
	return widths
}

// cut shortens a cell in the middle, because names in audit logs often share
// a long start and differ at the end.
func cut(cell string, width int) string {
	total := uniseg.StringWidth(cell)
	if total <= width {
		return cell
	}
	head := (width - 1) / 2
	tail := width - 1 - head
	var start, end strings.Builder
	at := 0
	for clusters := uniseg.NewGraphemes(cell); clusters.Next(); at += clusters.Width() {
		if at+clusters.Width() <= head {
			start.WriteString(clusters.Str())
		} else if at >= total-tail {
			end.WriteString(clusters.Str())
		}
	}
	return start.String() + "…" + end.String()
}
