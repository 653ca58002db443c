// Package fold gives text the form in which addresses and names are compared. Hashes of that
// form are stored, so it must be the same in every later build.
package fold

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// Unicode never changes how a character that it has assigned is normalised or folded.
var assigned = rangetable.Assigned("17.0.0")

// Unlike other casers, this one has no state.
var folder = cases.Fold()

// Text returns text in NFKC, case-folded. What Unicode 17 does not have stays as it is.
func Text(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	var folded strings.Builder
	for {
		at := strings.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && !unicode.Is(assigned, r) })
		if at < 0 {
			return folded.String() + known(text)
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		folded.WriteString(known(text[:at]))
		folded.WriteString(text[at : at+size])
		text = text[at+size:]
	}
}

func known(text string) string {
	text = folder.String(norm.NFKC.String(text))
	if strings.ContainsFunc(text, isCherokee) {
		// Unicode folds these to their capitals, and the library swaps the two cases.
		text = strings.Map(func(r rune) rune {
			if isCherokee(r) {
				return unicode.ToUpper(r)
			}
			return r
		}, text)
	}
	return norm.NFKC.String(text)
}

func isCherokee(r rune) bool { return unicode.Is(unicode.Cherokee, r) }
