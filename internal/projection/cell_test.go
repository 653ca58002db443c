package projection

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// carries reports whether a driver's value comes back from its cell, with its type.
func carries[T int64 | float64 | string | []byte](value T) bool {
	cell, err := NewCell(value)
	return err == nil && json.Valid([]byte(cell)) && reflect.DeepEqual(cell.Value(), value)
}

func TestACellGivesBackWhatItWasGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, fraction := rapid.Int64().Draw(t, "whole"), rapid.Float64().Draw(t, "fraction")
		text, content := rapid.String().Draw(t, "text"), rapid.SliceOf(rapid.Byte()).Draw(t, "content")
		if !carries(whole) || !carries(fraction) || !carries(float64(whole)) || !carries(text) || !carries(append([]byte{}, content...)) {
			t.Fatal("a value has changed")
		}
	})
	if !carries(math.Inf(1)) || !carries(math.Inf(-1)) {
		t.Error("infinity has changed")
	}
	if cell, err := NewCell(nil); cell != Null || cell.Value() != nil || err != nil {
		t.Errorf("null is the cell %s: %v", cell, err)
	}
}

func TestAValueThatCannotBeStoredExactlyIsRefusedAndNotQuoted(t *testing.T) {
	if _, err := NewCell("Ana\xff"); err == nil || strings.Contains(err.Error(), "Ana") {
		t.Errorf("text that is not UTF-8: got the error %v", err)
	}
	if _, err := NewCell(time.Date(1987, 3, 9, 0, 0, 0, 0, time.UTC)); err == nil || strings.Contains(err.Error(), "1987") {
		t.Errorf("a time: got the error %v", err)
	}
}

func TestTextIsWhatPostgreSQLReads(t *testing.T) {
	for cell, want := range map[Cell]string{TextCell("a\"\n\\"): "a\"\n\\", BlobCell([]byte{0, 255}): `\x00ff`, "12": "12", Null: ""} {
		if got := cell.Text(); got != want {
			t.Errorf("%s: got %q, want %q", cell, got, want)
		}
	}
}
