package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testkit"
)

func (s *site) addOn(days ...string) {
	for _, day := range days {
		s.api("POST "+v1+"/events", `{"action":"a","time":"2026-`+day+`T00:00:00Z","actor":{"email":"ana@example.org"},"context":{"ip":"203.0.113.77"}}`)
	}
}

// previewed checks that the preview of a policy, and the prune after it is saved, both remove what is wanted.
func (s *site) previewed(c client, archived, destroyed, days int64, policy ...string) answer {
	s.t.Helper()
	before, standing := len(s.recorded("")), testkit.Must(s.log.Retention(s.t.Context()))(s.t)
	preview := c.page("POST "+pages+"/retention/preview", policy...).is(200)
	for name, want := range map[string]int64{"archived": archived, "destroyed": destroyed, "days": days} {
		if want > 0 {
			preview.has(fmt.Sprintf(`<b id="%s">%d `, name, want))
		} else {
			preview.lacks(`id="` + name)
		}
	}
	testkit.Equal(s.t, "events after the preview", len(s.recorded("")), before)
	testkit.Equal(s.t, "the policy after the preview", testkit.Must(s.log.Retention(s.t.Context()))(s.t), standing)
	c.page("POST "+pages+"/retention", append(policy, "confirmation", "destroy")...).is(200)
	testkit.Must(s.log.Checkpoint(s.t.Context()))(s.t)
	pruned := testkit.Must(s.log.Prune(s.t.Context(), lethe.PruneOptions{}))(s.t)
	testkit.Equal(s.t, "what the prune did", [3]int64{pruned.Pruned, pruned.Expired, int64(pruned.ExpiredDays)}, [3]int64{archived, destroyed, days})
	return preview
}

func TestThePreviewOfAPolicyIsWhatThePruneDoes(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		earlier := 160 * 24 * time.Hour // or the event that records this would keep the first segment young
		s.advance(-earlier)
		testkit.Check(t, s.log.SetRetention(t.Context(), lethe.Retention{ContextKeep: 200 * lethe.Day}))
		s.advance(earlier)
		s.addOn("01-01", "01-02", "03-10", "05-01", "05-31", "01-03")
		c, _ := s.as(account.Admin)

		t.Log("with no checkpoint yet; one old event waits")
		s.previewed(c, 3, 0, 0, "keep", "100d", "context_keep", "200d").has("1 old event", "wait behind event 4")
		t.Log("what is archived is not counted again, and a hold keeps what it covers")
		hold := testkit.Must(s.log.PlaceHold(t.Context(), lethe.Who{Names: []string{"ana@example.org"}}, "a case"))(t)
		s.previewed(c, 2, 0, 0, "keep", "7d", "archive_keep", "60d", "context_keep", "60d").has("A hold keeps")
		testkit.Must(s.log.ReleaseHold(t.Context(), hold.ID))(t)
		t.Log("a segment expires whole, so the event of March stays with that of May")
		s.previewed(c, 0, 3, 4, "keep", "7d", "archive_keep", "61d", "context_keep", "60d")
	})
}

func TestThePreviewReachesTheNewestEvent(t *testing.T) {
	s := onPostgres(t)
	c, _ := s.as(account.Admin)
	s.addOn("01-01")
	testkit.Must(s.log.Checkpoint(t.Context()))(t)
	s.addOn("01-02")
	s.previewed(c, 4, 0, 0, "keep", "7d")
}
