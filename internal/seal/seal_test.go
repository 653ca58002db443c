package seal_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/masterkey"
)

// overhead is the commitment and the tag.
const overhead = 32 + 16

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func envelope() *seal.Envelope {
	return &seal.Envelope{LogID: "log", Salt: seal.Salt{1}, Binding: []byte("event"),
		Owners: []seal.Owner{{ID: "ab", Key: &seal.Key{1}}, {ID: "c", Key: &seal.Key{2}}}}
}

// damaged returns data with each byte changed in turn, and cut at each length.
func damaged(data []byte) (copies [][]byte) {
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1
		copies = append(copies, changed, slices.Clone(data[:i]))
	}
	return append(copies, append(slices.Clone(data), 0))
}

func TestEnvelopeSizes(t *testing.T) {
	noise := make([]byte, 2000)
	rand.Read(noise)
	for _, test := range []struct {
		plaintext []byte
		padded    int
	}{
		{nil, 32}, {noise[:30], 32}, {noise[:31], 64}, {noise, 2016},
		{make([]byte, 1023), 1056}, {make([]byte, 1024), 32},
	} {
		box, ok := bytes.CutPrefix(must(envelope().Seal([]byte("kept"), test.plaintext)), []byte("kept"))
		if !ok || len(box) != overhead+test.padded {
			t.Errorf("%d bytes are padded to %d, want %d", len(test.plaintext), len(box)-overhead, test.padded)
		}
		if got, err := envelope().Open(box); err != nil || !bytes.Equal(got, test.plaintext) {
			t.Errorf("%d bytes open as %d, %v", len(test.plaintext), len(got), err)
		}
	}
}

func TestEnvelopeOpensInOnePlace(t *testing.T) {
	box := must(envelope().Seal(nil, []byte("Ana")))
	for name, change := range map[string]func(*seal.Envelope){
		"log":                 func(e *seal.Envelope) { e.LogID = "other" },
		"salt":                func(e *seal.Envelope) { e.Salt[seal.SaltSize-1]++ },
		"binding":             func(e *seal.Envelope) { e.Binding = nil },
		"first key":           func(e *seal.Envelope) { e.Owners[0].Key = &seal.Key{3} },
		"last key":            func(e *seal.Envelope) { e.Owners[1].Key = &seal.Key{3} },
		"owner":               func(e *seal.Envelope) { e.Owners[1].ID = "d" },
		"number of owners":    func(e *seal.Envelope) { e.Owners = e.Owners[:1] },
		"order of owners":     func(e *seal.Envelope) { slices.Reverse(e.Owners) },
		"split between ids":   func(e *seal.Envelope) { e.Owners[0].ID, e.Owners[1].ID = "a", "bc" },
		"split after the log": func(e *seal.Envelope) { e.LogID, e.Owners[0].ID = "loga", "b" },
	} {
		e := envelope()
		change(e)
		if _, err := e.Open(slices.Clone(box)); !errors.Is(err, seal.ErrOpen) {
			t.Errorf("another %s gives %v", name, err)
		}
	}
	for _, changed := range damaged(box) {
		if _, err := envelope().Open(changed); !errors.Is(err, seal.ErrOpen) {
			t.Fatalf("a damaged box gives %v", err)
		}
	}
}

func TestEnvelopeNeedsAnOwner(t *testing.T) {
	if box, err := (&seal.Envelope{LogID: "log"}).Seal(nil, []byte("Ana")); err == nil {
		t.Errorf("sealed under no key: %x", box)
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add([]byte{})
	f.Add(bytes.Repeat([]byte("ab"), 1000))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := envelope().Open(must(envelope().Seal(nil, data))); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%q opens as %q, %v", data, got, err)
		}
		if _, err := envelope().Open(slices.Clone(data)); !errors.Is(err, seal.ErrOpen) {
			t.Errorf("%q as a box gives %v", data, err)
		}
	})
}

func TestKeyIsNotPrinted(t *testing.T) {
	key := seal.NewKey()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%q"} {
		if got, other := fmt.Sprintf(verb+verb, key, seal.Owner{Key: key}), fmt.Sprintf(verb+verb, &seal.Key{}, seal.Owner{Key: &seal.Key{}}); got != other {
			t.Errorf("%s prints a key as %s", verb, got)
		}
	}
}

func TestKeyUnwrapsInOneSlot(t *testing.T) {
	ctx := t.Context()
	newMaster := func() masterkey.Key { return must(masterkey.File(filepath.Join(t.TempDir(), "key")).Open(ctx, true)) }
	master, key, slot := newMaster(), seal.NewKey(), seal.Slot{LogID: "log", Purpose: seal.PurposeSubject, Subject: "ana"}
	stored := must(seal.Wrap(ctx, master, slot, key))
	if got, err := seal.Unwrap(ctx, master, slot, stored); err != nil || *got != *key || bytes.Contains(stored, key[:]) {
		t.Fatalf("the key does not come back, or is stored bare: %v", err)
	}
	if id, ok := seal.MasterID(stored); !ok || id != master.ID() {
		t.Errorf("the key names the master key %q", id)
	}
	if seal.Destroyed(stored) || !seal.Destroyed(make([]byte, len(stored))) {
		t.Error("a live key and a destroyed one are not told apart")
	}
	refuses := func(master masterkey.Key, slot seal.Slot, stored []byte) {
		if _, err := seal.Unwrap(ctx, master, slot, stored); !errors.Is(err, masterkey.ErrUnwrap) {
			t.Errorf("%x in %+v gives %v", stored, slot, err)
		}
	}
	refuses(newMaster(), slot, stored)
	refuses(master, seal.Slot{LogID: "other", Purpose: slot.Purpose, Subject: "ana"}, stored)
	refuses(master, seal.Slot{LogID: "log", Purpose: seal.PurposeSigning, Subject: "ana"}, stored)
	refuses(master, seal.Slot{LogID: "log", Purpose: slot.Purpose, Subject: "ben"}, stored)
	refuses(master, seal.Slot{LogID: "log", Purpose: slot.Purpose + "ana"}, stored)
	for _, changed := range damaged(stored) {
		refuses(master, slot, changed)
	}
}

func TestAliasHashes(t *testing.T) {
	key, bob := seal.NewKey(), model.Alias{Kind: model.AliasID, Source: "app", Value: "bob"}
	for _, test := range []struct {
		other                model.Alias
		sameLookup, sameLate bool
	}{
		{bob, true, true},
		{model.Alias{Kind: model.AliasLogin, Source: "app", Value: "bob"}, true, false},
		{model.Alias{Kind: model.AliasID, Source: "other", Value: "bob"}, true, false},
		{model.Alias{Kind: model.AliasAddress, Value: "bob"}, false, false},
		{model.Alias{Kind: model.AliasID, Source: "app", Value: "Bob"}, false, false},
		{model.Alias{Kind: model.AliasID, Source: "appb", Value: "ob"}, false, false},
	} {
		lookup, late := seal.LookupHash(key, bob) == seal.LookupHash(key, test.other), seal.LateHash(key, bob) == seal.LateHash(key, test.other)
		if lookup != test.sameLookup || late != test.sameLate {
			t.Errorf("%+v: same lookup hash %v, same late hash %v", test.other, lookup, late)
		}
	}
	if other := seal.NewKey(); seal.LookupHash(key, bob) == seal.LookupHash(other, bob) || seal.LateHash(key, bob) == seal.LateHash(other, bob) {
		t.Error("a hash does not depend on its key")
	}
}

func TestAliasOpensInOnePlace(t *testing.T) {
	place := seal.AliasPlace{LogID: "log", Subject: seal.Owner{ID: "ana", Key: seal.NewKey()}, Kind: model.AliasID, Source: "app", Own: true}
	sealed := must(place.Seal("u_17"))
	if bytes.Equal(sealed[:seal.SaltSize], must(place.Seal("u_17"))[:seal.SaltSize]) {
		t.Error("two aliases have the same salt")
	}
	for range 2 {
		if got, err := place.Open(sealed); err != nil || got != "u_17" {
			t.Errorf("the alias opens as %q, %v", got, err)
		}
	}
	for name, change := range map[string]func(*seal.AliasPlace){
		"log":     func(p *seal.AliasPlace) { p.LogID = "other" },
		"subject": func(p *seal.AliasPlace) { p.Subject.ID = "ben" },
		"kind":    func(p *seal.AliasPlace) { p.Kind = model.AliasLogin },
		"source":  func(p *seal.AliasPlace) { p.Source = "" },
		"role":    func(p *seal.AliasPlace) { p.Own = false },
	} {
		other := place
		change(&other)
		if _, err := other.Open(sealed); !errors.Is(err, seal.ErrOpen) {
			t.Errorf("another %s gives %v", name, err)
		}
	}
	for _, changed := range damaged(sealed) {
		if _, err := place.Open(changed); !errors.Is(err, seal.ErrOpen) {
			t.Fatalf("a damaged alias gives %v", err)
		}
	}
}
