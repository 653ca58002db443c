// Package lethe is an audit log and event store that can prove what it holds and
// can forget a person.
//
// # Append and search
//
// A [Store] is one database and one archive. It holds many logs, one for each
// tenant. With no options it is SQLite in the directory lethe-data; give a
// postgres:// URL for a store that several processes share.
//
//	store, err := lethe.Open(ctx, lethe.Options{})
//	defer store.Close()
//	log, err := store.CreateLog(ctx, "default")
//
//	_, err = log.Append(ctx, lethe.Event{
//		Action: "member.invited",
//		Actor:  &lethe.Party{ID: "u_17", Name: "Ana Müller", Email: "ana@example.org"},
//	})
//
//	for event, err := range log.Search(ctx, lethe.Query{Text: "actor:ana@example.org"}) {
//		fmt.Println(event.Seq, event.Action, event.Actor.Name)
//	}
//
// An event that [Log.Append] has acknowledged is durable, is stored once, and is
// found by the next search.
//
// # Erase
//
// Each person has a key of their own. Their id, login, name and address, the
// event's context, and any other string that mentions them are sealed under it.
// [Log.Erase] destroys that key. The events stay, and so do their proofs, but
// those values then read "[redacted]", in the database and in the archive alike.
//
//	receipt, err := log.Erase(ctx, lethe.Who{Names: []string{"ana@example.org"}}, "ticket 4711")
//
// All keys are wrapped by a master key, which is never in the database. Keep it
// out of database backups, and do not lose it: every personal value goes with it.
//
// # Keep an application's state
//
// [Register] makes a struct the type of an event, whose fields tagged pii:"true" are
// sealed. [Log.AppendStream] appends to a stream at an expected version. A [Projection]
// keeps SQL tables in step with the events, and [Log.Rebuild] makes them again. To add
// an audit trail to transactions that an application already has, use [Log.AppendTx].
//
//	type Joined struct {
//		User string
//		Name string `pii:"true"`
//	}
//	var joined = lethe.MustRegister[Joined]("member.joined", lethe.OwnedBy("User"))
//
//	_, err = log.AppendStream(ctx, "team/billing", version, joined.New(Joined{"u_17", "Ana Müller"}))
//
// # Prune
//
// Nothing leaves the database until [Log.SetRetention] gives the log a period.
// [Log.Prune] then moves old events to signed segments in the archive, where
// searches and proofs still reach them.
//
// # Prove
//
// A log is an RFC 6962 Merkle tree. A checkpoint is a signed statement of its size
// and root hash, and one goes to the archive after each erasure, every minute while
// the log grows, and on [Store.Close]. [Log.Verify] checks the whole history against
// them, and [VerifyArchive] does so with nothing but the archive and the public key.
//
// # Find the rest
//
// Most programs need only [Open], [Store.CreateLog], [Log.Append], [Log.Search],
// [Log.Erase] and [Log.Verify]. The other names serve these jobs:
//
//   - Append in bulk: [Log.Bulk], [Draft], and [Format] for another system's records.
//   - React to events: [Log.Subscribe], [Listen].
//   - Answer for a person: [Log.Person], [Log.ExportPerson], [Log.PlaceHold].
//   - Give evidence to others: [Log.WriteBundle], [VerifyBundle], [VerifyReceipt], [Witness].
//   - Operate a store: [Log.Doctor], [Log.Upkeep], [Store.Backup], [Restore],
//     [Store.Recover], [Store.RotateMasterKey], [Store.DestroyLog].
//   - Serve a store to others: [WithCaller], [Log.RecordActivity], [Log.Once],
//     [Store.DeriveKey], [Tx.PutSecret].
//
// Package importer reads other systems' logs, forward sends events on, directory keeps
// users, command gives a program the commands of lethe, and lethetest tests one.
//
// Types that hold only data, such as [Event] and [Query], are aliases. This lists the
// fields of one:
//
//	go doc github.com/lethe/lethe/internal/model Event
package lethe
