package api

import (
	"context"
	"io"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// Someone names a person in a body, because a URL ends up in other systems' logs.
type Someone struct {
	Alias    string   `json:"alias,omitempty" minLength:"1" maxLength:"1024" doc:"An id, a login, an e-mail address or a subject id."`
	Source   *string  `json:"source,omitempty" doc:"The source whose id or login is meant. Empty is events without one."`
	Subjects []string `json:"subjects,omitempty" maxItems:"10000" doc:"Subject ids, in place of an alias."`
}

func (s Someone) who() (lethe.Who, error) {
	if (s.Alias == "") == (len(s.Subjects) == 0) {
		return lethe.Who{}, problem.Invalid("name a person by either alias or subjects")
	}
	if s.Alias != "" {
		return lethe.Who{Names: []string{s.Alias}, Source: s.Source}, nil
	}
	return lethe.Who{Names: s.Subjects}, checkSubjects(s.Subjects...)
}

func checkSubjects(ids ...string) error {
	if slices.ContainsFunc(ids, func(id string) bool { _, err := ulid.ParseStrict(id); return err != nil }) {
		return problem.Invalid("a subject's id is a ULID of 26 letters and digits")
	}
	return nil
}

type erasure struct {
	Someone
	Reason string `json:"reason,omitempty" doc:"Kept, sealed, with the erasure event."`
}

type personExportInput struct {
	InLog
	Format export.Format `query:"format" default:"json" enum:"json,html"`
	Body   Someone
}

type lossRequest struct {
	Subjects []string `json:"subjects" minItems:"1" maxItems:"10000"`
	Reason   string   `json:"reason,omitempty"`
}

// writing is the input of a write with a JSON body.
type writing[Body any] struct {
	InLog
	Repeatable
	Body Body
}

func (a *API) people() {
	a.serve(operation{
		Route: route("POST /erasures", account.Privacy, gate.Change), id: "erase", tag: "People",
		summary: "Erase a person",
		description: "Destroys their keys and aliases, which cannot be undone. To see first whom it would erase, use findPerson. " +
			"A name that may be several people is 409. Erasing by subject id again returns the same receipt, and writes nothing. " +
			"Under a hold the state is held: only the request is recorded, and the person can still be read.",
	}, func(ctx context.Context, call *gate.Call, in *writing[erasure]) (lethe.Receipt, error) {
		who, err := in.Body.who()
		if err != nil {
			return lethe.Receipt{}, err
		}
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Receipt, error) { return call.Log.Erase(ctx, who, in.Body.Reason) })
	})
	a.serve(operation{
		Route: route("POST /subjects/search", account.Auditor, gate.Search), id: "findPerson", tag: "People",
		summary: "Show what is held about a person", description: "Their subjects and aliases, their events by role, the values that they share, and the holds that an erasure would wait for. It is recorded.",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Body Someone
	}) (lethe.Person, error) {
		return showPerson(ctx, call.Log, in.Body)
	})
	a.serve(operation{
		Route: route("GET /subjects/{id}", account.Auditor, gate.Search), id: "getSubject", tag: "People",
		summary: "Show what is held about one subject", description: "It is recorded.",
	}, func(ctx context.Context, call *gate.Call, in *byID) (lethe.Person, error) {
		return showPerson(ctx, call.Log, Someone{Subjects: []string{in.ID}})
	})
	a.serveRaw(operation{
		Route: route("POST /subjects/export", account.Privacy, gate.Export), id: "exportPerson", tag: "People",
		response: textOf(exportTypes[export.JSON], exportTypes[export.HTML]),
		summary:  "Export all that is held about a person",
		description: "Streams their aliases, events and projected rows, as JSON or as a page for them to read, and is recorded. Other people's personal values " +
			"are left out. A name that may be several people is 409. If it fails part of the way, the connection is cut.",
	}, exportPerson)
	a.serve(operation{
		Route: route("POST /losses", account.Admin, gate.Change), id: "acknowledgeLoss", tag: "People",
		summary:     "Give up keys that are lost",
		description: "Their values stay redacted and marked as lost, and appends, verification and pruning work again. It cannot be undone.",
	}, func(ctx context.Context, call *gate.Call, in *writing[lossRequest]) (lethe.Receipt, error) {
		if err := checkSubjects(in.Body.Subjects...); err != nil {
			return lethe.Receipt{}, err
		}
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Receipt, error) {
			return call.Log.AcknowledgeLoss(ctx, in.Body.Subjects, in.Body.Reason)
		})
	})
}

// byID is the input of a read of one thing in a log.
type byID struct {
	InLog
	ID string `path:"id" doc:"A ULID."`
}

func showPerson(ctx context.Context, log *lethe.Log, someone Someone) (lethe.Person, error) {
	who, err := someone.who()
	if err != nil {
		return lethe.Person{}, err
	}
	person, err := log.Person(ctx, who)
	if err != nil {
		return lethe.Person{}, err
	}
	return person, record(ctx, log, "subject.read", readingOf(person.Subjects, ""))
}

func exportPerson(ctx context.Context, call *gate.Call, in *personExportInput) error {
	who, err := in.Body.who()
	if err != nil {
		return err
	}
	person, err := call.Log.ExportPerson(ctx, who)
	if err != nil {
		return err
	}
	recordIt := func() error { return record(ctx, call.Log, "subject.exported", readingOf(person.Subjects, in.Format)) }
	return sendExport(ctx, call, in.Format, recordIt, func(w io.Writer) error {
		_, err := export.WritePerson(w, in.Format, person)
		return err
	})
}

// subjectReading is the data of the event that records a read of a person.
type subjectReading struct {
	Subjects []string      `json:"subjects"`
	Format   export.Format `json:"format,omitempty"`
}

func readingOf(subjects []lethe.Subject, format export.Format) subjectReading {
	read := subjectReading{Format: format}
	for _, subject := range subjects {
		read.Subjects = append(read.Subjects, subject.ID)
	}
	return read
}
