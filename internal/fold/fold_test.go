package fold

import (
	"crypto/sha256"
	"fmt"
	"io"
	"testing"
	"unicode"
)

func TestBothCasesOfALetterFoldAlikeAndStay(t *testing.T) {
	for r := range rune(0x20000) {
		other := unicode.SimpleFold(r)
		if other == r || !unicode.Is(assigned, r) || !unicode.Is(assigned, other) {
			continue
		}
		if folded := Text(string(r)); folded != Text(string(other)) || folded != Text(folded) {
			t.Errorf("%U folds to %+q and then %+q, and %U to %+q", r, folded, Text(folded), other, Text(string(other)))
		}
	}
}

func TestTextFoldsAroundWhatIsUnassigned(t *testing.T) {
	if got, want := Text("A\u0308\u0378ẞ\u0378"), "ä\u0378ss\u0378"; got != want {
		t.Errorf("got %+q, want %+q", got, want)
	}
}

// If this fails after an upgrade of Go or a library, erasure would miss stored addresses.
func TestEveryCharacterFoldsAsInTheFirstRelease(t *testing.T) {
	hash := sha256.New()
	for r := range rune(0x30000) {
		_, _ = io.WriteString(hash, Text(string(r))+"\n")
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)[:8]); got != "542329f36ad3603c" {
		t.Errorf("the digest of all is %s", got)
	}
}
