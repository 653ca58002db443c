package appdb

import "testing"

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		`sessions`:           `"sessions"`,
		`auth.Sessions`:      `"auth"."Sessions"`,
		`"a.b"`:              `"a.b"`,
		`"a.b"."""c"`:        `"a.b"."""c"`,
		`x"; DROP TABLE y--`: `"x""; DROP TABLE y--"`,
	} {
		name, err := ParseName(text)
		if err != nil || name.SQL() != want || name.String() != text {
			t.Errorf("%s: got %s and %s, %v; want %s", text, name.SQL(), name, err, want)
		}
	}
	for _, text := range []string{"", ".", "a.", ".a", "a.b.c", `"a`, `""`, `"a"b`, "a\x00"} {
		if name, err := ParseName(text); err == nil {
			t.Errorf("%q was read as %s", text, name.SQL())
		}
	}
}
