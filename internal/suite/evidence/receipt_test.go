package evidence

import (
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAReceiptIsCheckedOfflineAndIsTheSameAgain(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.add(6, "login", ana)
		receipt := testkit.Must(f.log.Erase(lethe.WithCaller(t.Context(), *ben), lethe.Who{Names: []string{ana.Email}}, "asked by letter"))(t)
		testkit.Lacks(t, receipt.Signed, slices.Concat(anas, bens, []string{"letter"})...)
		proved := passes(t, testkit.Must(lethe.VerifyReceipt([]byte(receipt.Signed), f.trust))(t)).Receipt
		proved.Signed = receipt.Signed
		testkit.Equal(t, "what it proves", proved.Receipt, receipt)
		testkit.Equal(t, "its state", []any{proved.State, proved.Cause}, []any{lethe.ReceiptComplete, "erasure"})
		testkit.Contains(t, strings.Join(proved.OutOfReach, " "), "Exports", "forwarded", "next rotation")

		f.add(5, "tick", nil)
		f.pruneAfter(2*day, lethe.Retention{Keep: lethe.Day})
		testkit.Equal(t, "again", f.erase(receipt.Subjects...), receipt)
		passes(t, testkit.Must(f.log.Verify(t.Context(), lethe.VerifyOptions{Checkpoint: []byte(proved.Checkpoint)}))(t))

		second := testkit.Must(f.log.ChangeSigningKey(t.Context()))(t)
		for _, key := range []string{f.trust.PublicKey, second} {
			again := passes(t, testkit.Must(lethe.VerifyReceipt([]byte(f.erase(receipt.Subjects...).Signed), lethe.VerifyOptions{PublicKey: key}))(t)).Receipt
			again.Signed = receipt.Signed
			testkit.Equal(t, "under the new key", again.Receipt, receipt)
		}
	})
}

func TestAHeldErasureHasAReceiptThatSaysSo(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	f.add(1, "login", ana)
	hold := testkit.Must(f.log.PlaceHold(t.Context(), lethe.Who{Names: []string{ana.Email}}, "lawsuit"))(t)
	held := f.erase(ana.Email)
	proved := passes(t, testkit.Must(lethe.VerifyReceipt([]byte(held.Signed), f.trust))(t)).Receipt
	testkit.Equal(t, "held", []any{proved.State, proved.Cause, proved.ErasedAt.IsZero()}, []any{lethe.ReceiptHeld, "request", true})
	testkit.Contains(t, proved.Waiting, hold.ID)
	f.add(1, "tick", nil)
	testkit.Equal(t, "again", f.erase(held.Subjects...), held)

	done := testkit.Must(f.log.ReleaseHold(t.Context(), hold.ID))(t).Erasures[0]
	testkit.Equal(t, "released", passes(t, testkit.Must(lethe.VerifyReceipt([]byte(done.Signed), f.trust))(t)).Receipt.State, lethe.ReceiptComplete)
	fails(t, testkit.Must(lethe.VerifyReceipt([]byte(done.Signed), onPostgres(t).trust))(t), "does not lead to the key")
	for at := 0; at < len(done.Signed); at += 7 {
		changed := []byte(done.Signed)
		changed[at] ^= 1
		fails(t, testkit.Must(lethe.VerifyReceipt(changed, lethe.VerifyOptions{AcceptOwnKey: true}))(t), "")
	}
}
