package backup

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

func write(t *testing.T, source masterkey.Source, rows [][]any) []byte {
	t.Helper()
	master, err := source.Open(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	w, err := NewWriter(t.Context(), &file, master, "store", &Manifest{Tables: []Table{{"t", []string{"a", "b", "c"}}}})
	for i := 0; err == nil && i < len(rows); i++ {
		err = w.Row(rows[i])
	}
	if err := errors.Join(err, w.EndTable(), w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(ctx context.Context, source masterkey.Source, file []byte) (rows [][]any, err error) {
	r, err := NewReader(ctx, bytes.NewReader(file), source)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		row, err := r.Row(r.Tables[0])
		if row == nil {
			return rows, errors.Join(err, r.Finish())
		}
		rows = append(rows, row)
	}
}

func TestOnlyTheWholeFileIsRead(t *testing.T) {
	source := masterkey.File(filepath.Join(t.TempDir(), "key"))
	noise := make([]byte, 3*chunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	rows := [][]any{{nil, int64(-1 << 63), []byte{}}, {[]byte("text"), int64(1<<63 - 1), noise}}
	file := write(t, source, rows)
	if got, err := read(t.Context(), source, file); err != nil || !reflect.DeepEqual(got, rows) {
		t.Fatalf("the rows did not come back: %v", err)
	}

	const sealed = chunkSize + 16
	header := len(file) - len(bytes.SplitN(file, []byte("\n"), 4)[3])
	chunk := func(i int) []byte { return file[header+i*sealed:][:sealed] }
	damaged := map[string][]byte{
		"a byte more":     append(slices.Clone(file), 0),
		"a byte less":     file[:len(file)-1],
		"a chunk less":    file[:header+3*sealed],
		"the header only": file[:header],
		"chunks swapped":  slices.Concat(file[:header+sealed], chunk(2), chunk(1), file[header+3*sealed:]),
		"another store":   bytes.Replace(file, []byte("store"), []byte("other"), 1),
		"copied as text":  bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")),
	}
	for name, content := range damaged {
		if _, err := read(t.Context(), source, content); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for at := 0; at < len(file); at += 1 + min(at/header, 1)*20_000 {
		changed := slices.Clone(file)
		changed[at] ^= 1
		if _, err := read(t.Context(), source, changed); err == nil {
			t.Errorf("a change of byte %d was not noticed", at)
		}
	}
	if _, err := read(t.Context(), source, bytes.Replace(file, []byte("v1"), []byte("v2"), 1)); !errors.Is(err, model.ErrNewerStore) {
		t.Errorf("a later format: %v", err)
	}
	if _, err := read(t.Context(), source, []byte("SQLite format 3\x00")); err == nil || !strings.Contains(err.Error(), "lethe recover") {
		t.Errorf("a SQLite file: %v", err)
	}
}
