// Package mention finds people in free text: e-mail addresses, IP addresses and
// names.
package mention

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lethe/lethe/internal/fold"
)

var (
	percentEscapes = regexp.MustCompile(`(%[0-9A-Fa-f]{2})+`)
	jsonEscapes    = regexp.MustCompile(`(\\u[0-9A-Fa-f]{4}|\\[nrt])+`)
)

// Name returns a name in the form in which [HasName] looks for it.
func Name(name string) string { return strings.Join(strings.Fields(fold.Text(name)), " ") }

// Readable folds text as a person would read it. Logs hold URLs and JSON inside
// strings, and "ana%40example.org" names Ana as plainly as her address does. Where
// it is unclear whether something is an escape, both readings are returned.
func Readable(text string) string {
	// Nearly all text is plain ASCII, and one pass shows that.
	var seen, previous byte
	for i := range len(text) {
		class := byteClasses[text[i]]
		seen |= class | class&previous&isSpace<<1
		previous = class
	}
	switch {
	case seen&(isOdd|isSpace<<1) != 0:
		return readOdd(text)
	case seen&isUpper != 0:
		return strings.ToLower(text)
	}
	return text
}

// The classes of a byte. The bit above isSpace stands for two spaces in a row.
const (
	isUpper = 1 << iota
	isOdd
	isSpace
)

var byteClasses = func() (classes [256]byte) {
	for c := range classes {
		switch {
		case 'A' <= c && c <= 'Z':
			classes[c] = isUpper
		case c < ' ' || c >= utf8.RuneSelf || c == '%' || c == '\\' || c == '+':
			classes[c] = isOdd
		case c == ' ':
			classes[c] = isSpace
		}
	}
	return classes
}()

func readOdd(text string) string {
	for range 2 {
		if strings.IndexByte(text, '%') >= 0 {
			text = percentEscapes.ReplaceAllStringFunc(text, func(escaped string) string {
				plain, _ := url.PathUnescape(escaped) // the pattern admits valid escapes only
				return strings.ToValidUTF8(plain, " ")
			})
		}
	}
	if strings.IndexByte(text, '\\') >= 0 {
		unescaped := jsonEscapes.ReplaceAllStringFunc(text, func(escaped string) (plain string) {
			_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain) // likewise
			return plain
		})
		if unescaped != text {
			text = unescaped + otherReading + text
		}
	}
	text = fold.Text(text)
	if hasOddSpacing(text) {
		// Without its @ signs, this reading adds no address.
		words := strings.FieldsFunc(text, func(r rune) bool { return r == '+' || r == '@' || unicode.IsSpace(r) })
		text += otherReading + strings.Join(words, " ")
	}
	return text
}

// otherReading keeps two readings of a text apart.
const otherReading = " | "

// hasOddSpacing reports text in which the words of a name could be set apart by
// anything but one space.
func hasOddSpacing(text string) bool {
	for i := range len(text) {
		if c := text[i]; c <= '+' && (c < ' ' || c == '+' || c == ' ' && i > 0 && text[i-1] == ' ') {
			return true
		}
	}
	return false
}

// Addresses returns the e-mail addresses in folded text.
func Addresses(folded string) []string {
	var found []string
	for {
		before, after, ok := strings.Cut(folded, "@")
		if !ok {
			return found
		}
		local, domain := localPart(before), domainPart(after)
		if local != "" && domain != "" {
			found = append(found, folded[len(before)-len(local):len(before)+1+len(domain)])
			after = after[len(domain):]
		}
		folded = after
	}
}

func localPart(before string) string {
	edge, _ := utf8.DecodeLastRuneInString(before)
	rest := strings.TrimRightFunc(before, func(r rune) bool {
		// Text in a script without spaces runs right up to an address.
		return strings.ContainsRune("._+-'#", r) || isWordRune(r) && (!unspaced(r) || unspaced(edge))
	})
	return strings.TrimLeft(before[len(rest):], ".'-#")
}

func domainPart(after string) string {
	edge, _ := utf8.DecodeRuneInString(after)
	rest := strings.TrimLeftFunc(after, func(r rune) bool {
		return r == '.' || r == '-' || isWordRune(r) && (!unspaced(r) || unspaced(edge))
	})
	domain, _, _ := strings.Cut(after[:len(after)-len(rest)], "..")
	// A top-level domain is letters, which tells "lib@1.2.3" from an address and
	// ends the address in "ana@example.org-1234".
	for dot := strings.LastIndexByte(domain, '.'); dot > 0; dot = strings.LastIndexByte(domain, '.') {
		label := domain[dot+1:]
		if strings.HasPrefix(label, "xn--") {
			return domain
		}
		top := label[:len(label)-len(strings.TrimLeftFunc(label, isLetter))]
		if utf8.RuneCountInString(top) >= 2 {
			return domain[:dot+1+len(top)]
		}
		domain = domain[:dot]
	}
	return ""
}

// HasName reports whether folded text holds a folded name. A single word must
// stand alone, so that "Mark" is not found in "marketing"; a name of several
// words may have an ending, as in "Ana Müllers Konto".
func HasName(folded, name string) bool {
	if name == "" {
		return false
	}
	for from := 0; ; {
		at := strings.Index(folded[from:], name)
		if at < 0 {
			return false
		}
		start := from + at
		before, _ := utf8.DecodeLastRuneInString(folded[:start])
		first, width := utf8.DecodeRuneInString(name)
		last, _ := utf8.DecodeLastRuneInString(name)
		after, _ := utf8.DecodeRuneInString(folded[start+len(name):])
		if !joined(before, first) && (!joined(last, after) || strings.Contains(name, " ")) {
			return true
		}
		// No name starts inside a word, so the rest of this one is passed over.
		for from = start + width; from < len(folded); from += width {
			var next rune
			if next, width = utf8.DecodeRuneInString(folded[from:]); !joined(first, next) {
				break
			}
			first = next
		}
	}
}

// Words returns the runs of letters and digits in folded text.
func Words(folded string) []string {
	return strings.FieldsFunc(folded, func(r rune) bool { return !isWordRune(r) })
}

func joined(left, right rune) bool {
	return isWordRune(left) && isWordRune(right) && !unspaced(left) && !unspaced(right)
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || r >= utf8.RuneSelf && unicode.IsMark(r) }

func isWordRune(r rune) bool { return isLetter(r) || unicode.IsDigit(r) }

// unspaced reports a script in which words are not set apart from what follows.
func unspaced(r rune) bool {
	return r >= 0x0E00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// HasIP reports whether folded text holds an IPv4 or IPv6 address.
func HasIP(folded string) bool {
	return strings.Count(folded, ".") >= 3 && hasIPv4(folded) || strings.Count(folded, ":") >= 2 && hasIPv6(folded)
}

func hasIPv4(folded string) bool {
	for run := range strings.FieldsFuncSeq(folded, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }) {
		run = strings.Trim(run, ".")
		if strings.Count(run, ".") == 4 { // some tools write the port after a dot
			run, _, _ = strings.CutLast(run, ".")
		}
		if strings.Count(run, ".") == 3 && isIP(run) {
			return true
		}
	}
	return false
}

func hasIPv6(folded string) bool {
	for run := range strings.FieldsFuncSeq(folded, func(r rune) bool { return r != ':' && !isWordRune(r) }) {
		// Without a digit it is more likely a name such as "add::face".
		if strings.Count(run, ":") < 2 || !strings.ContainsAny(run, "0123456789") {
			continue
		}
		_, unlabelled, _ := strings.Cut(run, ":")
		withoutPort, _, _ := strings.CutLast(run, ":")
		if isIP(run) || isIP(unlabelled) || isIP(withoutPort) {
			return true
		}
	}
	return false
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}
