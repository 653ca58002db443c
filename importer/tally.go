package importer

import (
	"errors"
	"fmt"
	"slices"
)

// leftOut counts the records that did not become events.
type leftOut struct{ rejected, skipped int64 }

// tally counts those records and tells the caller of them. What holds for many
// records of a file is told once, with their number, when the file ends.
type tally struct {
	leftOut
	options  Options
	file     *file
	repeated []repeated
}

// maxRepeated bounds the different reasons that are held back for one file.
const maxRepeated = 16

type repeated struct {
	first   entry
	reason  string
	records int
}

func (t *tally) count(e *entry) {
	if e.file != t.file {
		t.endFile()
		t.file = e.file
	}
	if e.err == nil {
		return
	}
	_, isSkip := errors.AsType[skipError](e.err)
	_, isFileWide := errors.AsType[fileWideError](e.err)
	if !isSkip {
		t.rejected++
	} else if e.size > 0 {
		t.skipped++
	}
	reason := e.err.Error()
	switch i := slices.IndexFunc(t.repeated, func(r repeated) bool { return r.reason == reason }); {
	case i >= 0:
		t.repeated[i].records++
	case (isSkip || isFileWide) && len(t.repeated) < maxRepeated:
		t.repeated = append(t.repeated, repeated{*e, reason, 1})
	default:
		t.tell(e, reason)
	}
}

func (t *tally) endFile() {
	for _, r := range t.repeated {
		if r.records > 1 {
			r.reason += fmt.Sprintf(" (%d records)", r.records)
		}
		t.tell(&r.first, r.reason)
	}
	t.repeated = t.repeated[:0]
}

func (t *tally) tell(e *entry, reason string) {
	if _, isSkip := errors.AsType[skipError](e.err); isSkip {
		if t.options.OnSkip != nil {
			t.options.OnSkip(e.file.path, reason)
		}
		return
	}
	if e.item > 0 { // a whole list often stands on one line
		reason = fmt.Sprintf("record %d: %s", e.item, reason)
	}
	if t.options.OnReject != nil {
		t.options.OnReject(Rejection{File: e.file.path, Line: e.line, Cause: reason})
	}
}
