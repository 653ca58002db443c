package tree_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

var (
	origin = tree.Origin{StoreID: "01KJMC00000000000000000001", LogID: "01KJMC00000000000000000002", Epoch: 1}
	signer = must(tree.NewSigner(origin, &[32]byte{1}))
	state  = tree.State{Size: 5, Root: tree.LeafHash("root")}
)

type greeting struct{ Text string }

func (greeting) Kind() string { return "greeting v1" }

type farewell greeting

func (farewell) Kind() string { return "farewell v1" }

// noteKey makes a key as other tools do.
func noteKey(seed byte, name string) (note.Signer, string) {
	private, public, err := note.GenerateKey(bytes.NewReader((&[32]byte{seed})[:]), name)
	return must(note.NewSigner(must(private, err))), public
}

func TestCheckpointOpensUnderOneKey(t *testing.T) {
	signed := must(signer.Checkpoint(state))
	verifier := must(tree.NewVerifier(" " + signer.PublicKey + "\r\n"))
	if got, err := verifier.OpenCheckpoint(signed); err != nil || got != state || verifier.Origin != origin {
		t.Fatalf("the checkpoint opens as %+v of %v, %v", got, verifier.Origin, err)
	}
	later := origin
	later.Epoch++
	for name, other := range map[string]*tree.Signer{"key": must(tree.NewSigner(origin, &[32]byte{2})), "epoch": must(tree.NewSigner(later, &[32]byte{1}))} {
		if _, err := other.OpenCheckpoint(signed); !errors.Is(err, tree.ErrSignature) {
			t.Errorf("another %s gives %v", name, err)
		}
	}
}

func TestEveryBitOfANoteCounts(t *testing.T) {
	signed := must(signer.Checkpoint(state))
	for bit := range 8 * len(signed) {
		changed := slices.Clone(signed)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, err := signer.OpenCheckpoint(changed); err == nil {
			t.Errorf("a change to bit %d of byte %d is not seen", bit%8, bit/8)
		}
	}
}

func TestCosignedCheckpointOpens(t *testing.T) {
	witness, _ := noteKey(2, "witness")
	opened := must(note.Open(must(signer.Checkpoint(state)), note.VerifierList(must(note.NewVerifier(signer.PublicKey)))))
	if got, err := signer.OpenCheckpoint(must(note.Sign(opened, witness))); err != nil || got != state {
		t.Errorf("the checkpoint opens as %+v, %v", got, err)
	}
}

func TestKindsAreKeptApart(t *testing.T) {
	want := greeting{"two\nlines"}
	signed := must(signer.Sign(want))
	var got greeting
	if err := signer.Open(signed, &got); err != nil || got != want {
		t.Errorf("the note opens as %+v, %v", got, err)
	}
	if _, err := signer.OpenCheckpoint(signed); err == nil || signer.Open(signed, &farewell{}) == nil || signer.Open(must(signer.Checkpoint(state)), &got) == nil {
		t.Error("a note opens as another kind")
	}
}

func TestNewVerifierRefusesOtherKeys(t *testing.T) {
	keys := []string{"", "lethe", signer.PublicKey[:len(signer.PublicKey)-4]}
	for _, name := range []string{"example.org/log", "x" + origin.String(), origin.String() + "/2", "lethe/../../1", strings.TrimSuffix(origin.String(), "1") + "01"} {
		_, public := noteKey(1, name)
		keys = append(keys, public)
	}
	for _, key := range keys {
		if _, err := tree.NewVerifier(key); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%q gives %v", key, err)
		}
	}
}

// The text is signed with the log's key, so that it reaches the parsers.
func FuzzSignedText(f *testing.F) {
	const root = "\nAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n"
	for _, rest := range []string{"\n5" + root, "\n-5" + root, "\n9223372036854775808" + root, "0\n5" + root, "\n5\nAAAA\n", "\n"} {
		f.Add(origin.String() + rest)
	}
	f.Add("greeting v1\n" + origin.String() + "0\n{}\n")
	key, _ := noteKey(1, origin.String())
	f.Fuzz(func(t *testing.T, text string) {
		signed, err := note.Sign(&note.Note{Text: text}, key)
		if err != nil {
			return
		}
		if got, err := signer.OpenCheckpoint(signed); err == nil && (got.Size < 0 || !strings.HasPrefix(text, origin.String()+"\n")) {
			t.Errorf("%q opens as %+v", text, got)
		}
		if signer.Open(signed, &greeting{}) == nil && !strings.HasPrefix(text, "greeting v1\n"+origin.String()+"\n") {
			t.Errorf("%q opens as a greeting", text)
		}
	})
}
