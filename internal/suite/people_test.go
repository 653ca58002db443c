package suite

import (
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func from(source string, actor lethe.Party) lethe.Event {
	event := by(actor)
	event.Source = source
	return event
}

// refusesAsAmbiguous returns the subjects that the refusal lists.
func (f *fixture) refusesAsAmbiguous(name string) (subjects []lethe.Subject) {
	f.t.Helper()
	f.changesNothing(func() {
		subjects = errorAs[*lethe.AmbiguousError](f.t, testkit.ErrOf(f.log.Erase(f.ctx, who(name), ""))).Subjects
	})
	for _, subject := range subjects {
		if subject.Reason == "" || subject.Aliases != nil {
			f.t.Errorf("a subject is listed with a reason and no aliases, not as %+v", subject)
		}
	}
	testkit.Equal(f.t, "Person reports the ambiguity", f.person(name).Ambiguity != "", true)
	return subjects
}

func TestAnAddressSharedByTwoIDsIsAmbiguousAndSubjectIDsSettleIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const shared = "desk@example.org"
		f.append(by(lethe.Party{ID: ana.ID, Email: shared}), by(lethe.Party{ID: ben.ID, Email: shared}))
		testkit.Equal(t, "subjects", len(f.refusesAsAmbiguous(shared)), 2)
		f.finds("actor:"+shared, 1, 2)
		f.finds("actor:"+ana.ID, 1)

		f.erase(f.event(1).Actor.Subject)
		testkit.Equal(t, "Ana's id", f.event(1).Actor.ID, lethe.Redacted)
		testkit.Equal(t, "Ben's address", f.event(2).Actor.Email, shared)
		f.append(byAt(lethe.Party{ID: ben.ID, Email: shared}, start.Add(-time.Hour)))
		f.finds("actor:"+shared, 2, 4)
		f.verifies()
	})
}

func TestAnIDInUnconnectedSourcesIsAmbiguousAndASourceSettlesIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		same := lethe.Party{ID: "42"}
		f.append(from("crm", same), from("billing", same), from("", same))
		testkit.Equal(t, "subjects", len(f.refusesAsAmbiguous("42")), 3)
		inSource := func(source string) error {
			return testkit.ErrOf(f.log.Erase(f.ctx, lethe.Who{Names: []string{"42"}, Source: &source}, ""))
		}
		failsWith(t, inSource("other"), lethe.ErrUnknownPerson)
		testkit.Check(t, inSource("crm"))
		f.finds("actor:42", 2, 3)
		testkit.Check(t, inSource(""))
		f.finds("actor:42", 2)
	})
}

func TestAnAddressMakesOnePersonOfSeveralSourcesSubjects(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		first := from("crm", lethe.Party{ID: "c-1", Email: "Zoë@Example.org"})
		first.Time = start.Add(-day)
		f.append(first,
			from("git", lethe.Party{Login: "zoe", Email: "ZOE\u0308@example.ORG"}),
			lethe.Event{Action: "member.invited", Actor: &admin, Targets: []lethe.Party{{Email: "zoë@example.org"}}},
			from("git", lethe.Party{Login: "zoe"}))

		person := f.person("c-1")
		testkit.Equal(t, "subjects, which are never merged", len(person.Subjects), 3)
		person.Subjects = nil
		testkit.Equal(t, "the person", person, lethe.Person{Events: 4, AsActor: 3, AsTarget: 1, First: first.Time, Last: start})
		testkit.Equal(t, "subjects erased", len(f.erase("zoe").Subjects), 3)
		f.hides("a search", f.readable(), `"c-1"`, `"zoe"`, "zoë@", "zoe\u0308@")
	})
}

func TestIDsMatchExactlyAndNamesAndPlaceholdersAreNoAliases(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(lethe.Party{ID: "bob", Name: "Robert"}), by(lethe.Party{ID: "Bob", Name: "Robert"}),
			by(lethe.Party{ID: "unknown", Email: ana.Email}), by(lethe.Party{ID: "0", Email: ben.Email}))
		for _, name := range []string{"BOB", "Robert", "unknown", "0", ""} {
			failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(name))), lethe.ErrUnknownPerson)
		}
		f.erase("bob")
		f.finds("robert", 2)
	})
}
