package masterkey_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lethe/lethe/masterkey"
	"github.com/lethe/lethe/masterkey/masterkeytest"
)

var (
	secret   = []byte("0123456789abcdefghijklmnopqrstuv")
	inBase64 = base64.StdEncoding.EncodeToString(secret)
	inHex    = hex.EncodeToString(secret)
)

func keyFile(t *testing.T, content string) masterkey.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "master.key")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return masterkey.File(path)
}

func open(t *testing.T, source masterkey.Source) masterkey.Key {
	t.Helper()
	key, err := source.Open(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestSpellingsOfOneKey(t *testing.T) {
	t.Setenv("TEST_KEY", inBase64)
	want := open(t, masterkey.Env("TEST_KEY")).ID()
	for name, content := range map[string]string{
		"base64":          inBase64 + "\n",
		"hex":             inHex,
		"upper-case hex":  strings.ToUpper(inHex) + "\r\n",
		"byte-order mark": "\ufeff" + inBase64,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(inBase64, ""), "\x00") + "\x00",
	} {
		if got := open(t, keyFile(t, content)).ID(); got != want {
			t.Errorf("%s: the id is %s, want %s", name, got, want)
		}
	}
	if strings.Contains(inHex, want) {
		t.Error("the id is part of the key")
	}
}

func TestBadKeyIsNeitherQuotedNorReplaced(t *testing.T) {
	for _, content := range []string{"", inHex[:62], inHex + "00", inBase64[:40] + "!!!=", inHex[:63] + "x"} {
		_, err := keyFile(t, content).Open(t.Context(), true)
		if !errors.Is(err, masterkey.ErrMissing) || content != "" && strings.Contains(err.Error(), content[:8]) {
			t.Errorf("%q gives %v", content, err)
		}
	}
}

func TestOnlyANewStoreMakesAKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "master.key")
	if _, err := masterkey.File(path).Open(t.Context(), false); !errors.Is(err, masterkey.ErrMissing) {
		t.Errorf("a missing file gives %v", err)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a key was made for an existing store: %v", err)
	}
	t.Setenv("TEST_KEY", "")
	if _, err := masterkey.Env("TEST_KEY").Open(t.Context(), true); !errors.Is(err, masterkey.ErrMissing) {
		t.Errorf("an empty variable gives %v", err)
	}

	ids := make([]string, 8)
	var makers sync.WaitGroup
	for i := range ids {
		makers.Go(func() {
			if key, err := masterkey.File(path).Open(t.Context(), true); err == nil {
				ids[i] = key.ID()
			}
		})
	}
	makers.Wait()
	if want := open(t, masterkey.File(path)).ID(); !slices.Equal(ids, slices.Repeat([]string{want}, len(ids))) {
		t.Errorf("stores that start at once get the keys %q, want %s", ids, want)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the key's file is %v, %v", info, err)
	}
}

func TestFile(t *testing.T) {
	masterkeytest.Run(t, func(t *testing.T) masterkey.Source { return masterkey.File(filepath.Join(t.TempDir(), "master.key")) })
}

func TestParse(t *testing.T) {
	for location, want := range map[string]masterkey.Source{
		"keys/master.key": masterkey.File("keys/master.key"),
		"env:LETHE_KEY":   masterkey.Env("LETHE_KEY"),
		"":                nil,
		"env:":            nil,
		"safe://key":      nil,
	} {
		if got, err := masterkey.Parse(location); got != want || (err == nil) != (want != nil) {
			t.Errorf("Parse(%q) = %v, %v", location, got, err)
		}
	}
}

func TestKeyGivenAsItsLocationIsNotQuoted(t *testing.T) {
	for _, location := range []string{inBase64, inHex, "env:" + inBase64, "env:" + inHex} {
		source, err := masterkey.Parse(location)
		if err == nil {
			_, err = source.Open(t.Context(), false)
		}
		if err == nil || strings.Contains(err.Error(), strings.TrimPrefix(location, "env:")) {
			t.Errorf("%q gives %v", location, err)
		}
	}
}
