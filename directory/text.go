package directory

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/fold"
)

// maxTextBytes bounds a name, an address, a login and an outside id.
const maxTextBytes = 512

// Fold returns text as addresses, logins and names are compared: in Unicode's NFKC, case-folded.
func Fold(text string) string { return fold.Text(text) }

// checkText names the field, and never quotes the value.
func checkText(field, text string) error {
	switch {
	case len(text) > maxTextBytes || len(Fold(text)) > maxTextBytes:
		return invalid(fmt.Sprintf("%s is over the limit of %d bytes", field, maxTextBytes))
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return invalid(field + " must be UTF-8 text without control characters")
	case Fold(text) == lethe.Redacted:
		return invalid(field + " cannot be " + lethe.Redacted + ", which is what an erased value reads")
	}
	return nil
}

// isStorable is false for text that no row holds, and that PostgreSQL might refuse to look for.
func isStorable(text string) bool { return text != "" && checkText("", text) == nil }

var addressForm = regexp.MustCompile(`^[^@<>,;:"\pZ\s]+@[^@<>,;:"\pZ\s]+$`)

func checkAddress(address string) error {
	if address != "" && !addressForm.MatchString(address) {
		return invalid("an e-mail address is one name, an @ and a domain, with no spaces or brackets")
	}
	return checkText("an e-mail address", address)
}

// checkID returns an id as it is stored.
func checkID(whose, id string) (string, error) {
	if _, err := ulid.ParseStrict(id); err != nil {
		return "", invalid("a " + whose + "'s id is a ULID of 26 letters and digits")
	}
	return strings.ToUpper(id), nil
}

var labelForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// checkLabel checks a name that is stored in the clear, and stands in URLs.
func checkLabel(whose, label string) error {
	if !labelForm.MatchString(label) {
		return invalid(whose + " name is up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	}
	return nil
}
