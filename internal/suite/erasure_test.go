package suite

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheErasureEventAndTheKeysDestructionAreOneTransaction(t *testing.T) {
	eachCase(t, map[string]databaseStep{
		"event":   {"INSERT", "lethe_events", "true"},
		"erasure": {"INSERT", "lethe_erasures", "true"},
		"ledger":  {"INSERT", "lethe_ledger", "true"},
		"late":    {"INSERT", "lethe_late", "true"},
		"key":     {"UPDATE", "lethe_keys", "true"},
		"aliases": {"DELETE", "lethe_aliases", "true"},
		"head":    {"UPDATE", "lethe_heads", "true"},
	}, func(t *testing.T, f *fixture, step databaseStep) {
		f.append(by(ana))
		mend := f.refuse(step)
		f.changesNothing(func() { failsSaying(t, testkit.ErrOf(f.log.Erase(f.ctx, who(ana.ID), "")), refusal) })
		testkit.Equal(t, "name", f.event(1).Actor.Name, ana.Name)

		mend()
		testkit.Equal(t, "the erasure event", f.erase(ana.ID).Seq, 2)
		f.verifies()
	})
}

// finishesErasure checks that opening the log is enough to complete Ana's erasure.
func (f *fixture) finishesErasure(subject string) {
	f.t.Helper()
	f.hides("a search", f.readable(), valuesOf(ana)...)
	f.passes(f.verify())

	next := f.open()
	testkit.Equal(f.t, "complete erasures", f.count("lethe_erasures WHERE complete = 1"), 1)
	testkit.Equal(f.t, "notices", len(f.files(erasureNoticeFile)), 1)
	next.finds("action:"+actionErased, next.erase(subject).Seq)
	next.verifies()
}

func TestAnErasureIsPendingUntilTheArchiveHasItAndAnyProcessFinishesIt(t *testing.T) {
	eachCase(t, bothWays(checkpointFile, erasureNoticeFile), func(t *testing.T, f *fixture, step archiveStep) {
		f.fill(2)
		f.archive.fail(step)
		receipt := testkit.Must(f.log.Erase(f.ctx, who(ana.ID), ""))(t)
		testkit.Equal(t, "state", receipt.State, lethe.ReceiptPending)
		testkit.Contains(t, receipt.Waiting, errOutage.Error())
		f.archive.mend()
		f.finishesErasure(receipt.Subjects[0])
	})
}

func TestAnErasureThatCannotBeMarkedCompleteIsPending(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(2)
		mend := f.refuse(databaseStep{"UPDATE", "lethe_erasures", "true"})
		receipt := testkit.Must(f.log.Erase(f.ctx, who(ana.ID), ""))(t)
		testkit.Equal(t, "state", receipt.State, lethe.ReceiptPending)
		mend()
		f.finishesErasure(receipt.Subjects[0])
	})
}

func TestAnErasureIsFinishedAfterItsProcessDied(t *testing.T) {
	eachCase(t, bothWays(checkpointFile, erasureNoticeFile), func(_ *testing.T, f *fixture, step archiveStep) {
		f.fill(2)
		subject, p := f.subject(ana.ID), f.spawn(&step)
		p.send(order{Erase: ana.ID})
		p.exits(exitStopped)
		f.finishesErasure(subject)
	})
}

func TestErasedEventsVerifyAndReplayUnderAPseudonymThatNothingLeadsTo(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(2)
		f.pruneAll()
		f.append(by(ana))
		before, subject := f.checkpoint(), f.subject(ana.ID)
		f.erase(ana.Email)

		events := f.search("actor:" + subject)
		testkit.Equal(t, "her events", seqsOf(events), []int64{1, 6})
		for i, event := range events {
			testkit.Equal(t, "actor", *event.Actor, lethe.Party{ID: lethe.Redacted, Name: lethe.Redacted, Email: lethe.Redacted, Subject: subject})
			testkit.Equal(t, "erased, lost, archived", [3]bool{event.Erased, event.KeyLost, event.Archived}, [3]bool{true, false, i == 0})
		}
		for _, name := range valuesOf(ana) {
			failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(name))), lethe.ErrUnknownPerson)
			f.finds(fmt.Sprintf("person:%q", name))
			f.finds(fmt.Sprintf("%q", name))
		}
		erased := f.person(subject).Subjects[0]
		testkit.Equal(t, "state", erased.State, lethe.SubjectErased)
		testkit.Equal(t, "aliases", erased.Aliases, nil)
		testkit.Equal(t, "alias rows", f.count("lethe_aliases WHERE subject = '"+subject+"'"), 0)
		testkit.Equal(t, "someone else", f.event(2).Actor.Name, ben.Name)
		f.passes(testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{Checkpoint: before}))(t))
		f.verifies()
	})
}

func TestTheWrappedKeyIsInNoFileOnceTheReceiptSaysComplete(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// Enough people for their rows to split pages, which is what leaves copies behind.
		var events []lethe.Event
		for n := range 300 {
			events = append(events, by(lethe.Party{ID: fmt.Sprint("u_", n)}))
		}
		for batch := range slices.Chunk(events, 30) {
			f.append(batch...)
		}
		names := []string{"u_0", "u_70", "u_150", "u_299"}
		var keys [][]byte
		for _, name := range names {
			keys = append(keys, f.wrappedKey(seal.PurposeSubject, f.subject(name)))
		}
		kept := f.wrappedKey(seal.PurposeSubject, f.subject("u_1"))
		f.erase(names...)

		dump := testdb.Dump(t, f.database)
		testkit.Equal(t, "a live key is found", bytes.Contains(dump, kept), true)
		for i, key := range keys {
			testkit.Equal(t, "the key of "+names[i]+" is found", bytes.Contains(dump, key[len(key)-16:]), false)
		}
	})
}

func TestErasingByEitherAddressHidesBothAndTheAdminStaysNamed(t *testing.T) {
	const first, later = "a@example.org", "b@example.org"
	eachCase(t, map[string]string{"first": first, "later": later, "id": ana.ID}, func(t *testing.T, f *fixture, name string) {
		change := by(admin)
		change.Data = jsonf(`{"from":%q,"to":%q,"ticket":4711}`, first, later)
		f.append(by(lethe.Party{ID: ana.ID, Email: first}), change, by(lethe.Party{ID: ana.ID, Email: later}))
		f.finds("person:"+name, 1, 2, 3)

		f.erase(name)
		f.hides("a search", f.readable(), first, later, ana.ID)
		testkit.Equal(t, "data", string(f.event(2).Data), `{"from":"[redacted]","to":"[redacted]","ticket":4711}`)
		testkit.Equal(t, "the admin", f.event(2).Actor.Name, admin.Name)
		f.finds("actor:"+admin.Email, 2)
		f.verifies()
	})
}

func TestOthersLoseOnlyTheValuesSharedWithTheErasedPerson(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		event := by(ben)
		event.Targets = []lethe.Party{ana}
		event.Context = jsonf(`{"ip":"203.0.113.7","as":%q}`, ana.Email)
		event.Data = jsonf(`{"both":"Ben Okafor invited Ana Müller","his":"Ben Okafor agreed"}`)
		f.append(event)
		f.erase(ana.ID)
		testkit.Equal(t, "data", string(f.event(1).Data), `{"both":"[redacted]","his":"Ben Okafor agreed"}`)
		testkit.Equal(t, "context", string(f.event(1).Context), `{"ip":"203.0.113.7","as":"[redacted]"}`)
	})
}

func TestANewPersonWithAnErasedAddressGetsANewKey(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		erased := f.erase(ana.Email).Subjects[0]
		f.clock.advance(time.Hour)
		successor := lethe.Party{ID: "u_new", Name: "Anaïs Roy", Email: ana.Email}
		f.append(byAt(successor, f.clock.now()))
		f.reopen()

		testkit.Equal(t, "the subject is the erased one", f.subject(ana.Email) == erased, false)
		f.finds("person:"+ana.Email, 3)
		testkit.Equal(t, "her name", f.event(3).Actor.Name, successor.Name)
		testkit.Equal(t, "the old address", f.event(1).Actor.Email, lethe.Redacted)
		f.verifies()
	})
}

func TestALateEventIsStoredRedactedUntilTheWindowEnds(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		receipt := f.erase(ana.ID)
		testkit.Equal(t, "the window's end", receipt.LateUntil, start.Add(30*day))

		f.clock.advance(30*day - time.Second)
		f.reopen()
		earlier := start.Add(-time.Hour)
		mention := byAt(ben, earlier)
		mention.Data = jsonf(`{"cc":%q}`, ana.Email)
		f.append(byAt(ana, earlier), byAt(lethe.Party{Email: "ANA@example.org"}, earlier), mention)
		f.hides("a search", f.readable(), valuesOf(ana)...)
		testkit.Equal(t, "marked as erased", f.event(3).Erased, true)
		testkit.Equal(t, "someone else in a late event", f.event(5).Actor.Name, ben.Name)
		failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(ana.Email))), lethe.ErrUnknownPerson)

		hashes := column[string](f.site, "SELECT hash FROM lethe_late")
		testkit.Equal(t, "hashes kept, of an id and an address", len(hashes), 2)
		f.clock.advance(time.Second)
		f.reopen()
		f.hides("the store", f.storedBytes(), hashes...)
		f.append(byAt(ana, earlier))
		testkit.Equal(t, "new data", f.event(6).Actor.Name, ana.Name)
		f.verifies()
	})
}

func TestAnotherProcessCannotReadFromItsCachedKeyAfterTheErasure(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(2)
		f.pruneAll()
		other := f.spawn(nil)
		other.do(order{Append: []lethe.Event{by(ana)}})
		testkit.Contains(t, other.do(order{Search: true}).Readable, ana.Name)

		erased := f.erase(ana.ID).Subjects[0]
		readable := other.do(order{Search: true}).Readable
		f.hides("the other process's search", []byte(readable), valuesOf(ana)...)
		testkit.Contains(t, readable, ben.Name)
		other.exits(0)
		f.finds("actor:"+erased, 1, 6)
	})
}

func TestAnotherProcessDoesNotSealUnderItsCachedKeyAfterTheErasure(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		other := f.spawn(nil)
		other.do(order{Append: []lethe.Event{by(ana)}})
		erased := f.erase(ana.ID).Subjects[0]
		other.do(order{Append: []lethe.Event{byAt(ana, start.Add(time.Hour))}})
		other.exits(0)
		f.finds("actor:"+erased, 1)
		f.finds("actor:"+ana.ID, 3)
		f.verifies()
	})
}

func TestASearchUnderWayStopsShowingSomeoneOnceTheyAreErased(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(10)
		var rest []lethe.StoredEvent
		for event, err := range f.log.Search(f.ctx, lethe.Query{OldestFirst: true, Limit: 10}) {
			if testkit.Check(t, err); event.Seq == 1 {
				f.open().erase(ana.ID)
			} else {
				rest = append(rest, event)
			}
		}
		testkit.Equal(t, "the rest", seqsOf(rest), span(2, 10))
		f.hides("the rest", jsonOf(rest), valuesOf(ana)...)
	})
}

func TestEarlierEventsThatRaceAnErasureAreAllHidden(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		var appends errgroup.Group
		for _, writer := range []*fixture{f, f, f.open()} {
			appends.Go(func() (err error) {
				for i := 0; i < 15 && err == nil; i++ {
					_, err = writer.log.Append(f.ctx, byAt(ana, start.Add(-time.Hour)))
				}
				return err
			})
		}
		f.erase(ana.ID)
		testkit.Check(t, appends.Wait())
		testkit.Equal(t, "events", f.info().Events, 47)
		f.hides("a search", f.readable(), valuesOf(ana)...)
		f.verifies()
	})
}

func TestErasingBySubjectIDAgainReturnsTheSameReceipt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(2)
		receipt := f.erase(ana.ID)
		f.pruneAll()
		f.reopen()
		f.changesNothing(func() {
			testkit.Equal(t, "the receipt", f.erase(receipt.Subjects...), receipt)
			failsWith(t, testkit.ErrOf(f.log.Erase(f.ctx, who(ana.ID), "")), lethe.ErrUnknownPerson)
			failsWith(t, testkit.ErrOf(f.log.Erase(f.ctx, who(ben.ID, "stranger"), "")), lethe.ErrUnknownPerson)
			failsWith(t, testkit.ErrOf(f.log.Erase(f.ctx, who(), "")), lethe.ErrInvalid)
		})
	})
}

func TestAReasonIsKeptUnlessItMentionsThePerson(t *testing.T) {
	type reason struct{ given, read string }
	eachCase(t, map[string]reason{
		"nobody":  {"ticket 4711", "ticket 4711"},
		"address": {"asked for by ANA@example.org", lethe.Redacted},
		"id":      {"u_ana left", lethe.Redacted},
		"name":    {"Mrs Müller rang", lethe.Redacted},
	}, func(t *testing.T, f *fixture, r reason) {
		f.append(by(ana))
		testkit.Must(f.log.Erase(f.ctx, who(ana.ID), r.given))(t)
		testkit.Contains(t, string(f.event(2).Data), fmt.Sprintf(`"reason":%q`, r.read))
		failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(ana.Email))), lethe.ErrUnknownPerson)
		f.verifies()
	})
}
