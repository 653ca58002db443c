package released

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/cli/owner"
	"github.com/lethe/lethe/internal/testkit"
)

// These steps give a new version's store the rows of the features. A provider, a destination
// and a command of lethe-gc are vouched for as JSON, so every field of each is set here.

func request(mutation string) owner.Request {
	return owner.Request{Mutation: mutation, Dir: privateDir}
}

func challenge(mutation string) owner.Request {
	return owner.Request{Mutation: mutation, Dir: privateDir, Lifetime: time.Hour}
}

// receive reads a secret, and acknowledges it.
func (w writer) receive(issued delivery.Delivery, err error) string {
	testkit.Check(w.t, err)
	var file struct{ Secret string }
	testkit.Check(w.t, json.Unmarshal(testkit.Must(os.ReadFile(issued.File))(w.t), &file))
	testkit.Must(w.owner().Acknowledge(w.ctx, issued.Mutation, privateDir))(w.t)
	return file.Secret
}

func (w writer) provision() {
	w.facts.Keys["first owner"] = w.receive(w.owner().Provision(w.ctx, w.accounts(), request("owner-1")))
	w.receive(w.owner().Challenge(w.ctx, challenge("code-1")))
	w.receive(w.owner().Challenge(w.ctx, challenge("code-2")))
	w.facts.PublicKeys[lethe.OwnLogName] = w.log(lethe.OwnLogName).PublicKey()
}

func (w writer) recoverTheOwner() {
	testkit.Equal(w.t, "collections", w.collect(), []gc.Outcome{gc.Collected, gc.Collected})
	w.facts.Code = w.receive(w.owner().Challenge(w.ctx, challenge("code-3")))
	w.facts.Keys["owner"] = w.receive(w.owner().Claim(w.ctx, w.accounts(), request("owner-2"), w.facts.Code))
}

const issuer = "https://id.example.org"

// noorsAddress changes when it is normalised and when its case is folded, and keyed hashes of it are stored.
const noorsAddress = "No\u0308or.Straße@example.org"

var farahSignsIn = directory.Identity{
	Provider: "staff", Issuer: issuer, OutsideID: "sub-farah", Name: farah.Name, Email: farah.Email, EmailVerified: true, Groups: []string{"desk"},
}

func (w writer) fillTheDirectory() {
	t, users := w.t, w.users()
	testkit.Check(t, users.SetPolicy(w.ctx, directory.Policy{EraseDisabledAfter: 90 * lethe.Day}))
	testkit.Check(t, users.SetProvider(w.ctx, directory.Provider{
		Name: "staff", Issuer: issuer, ClientID: "hotel", Scopes: []string{"groups"}, TrustedDomains: []string{"example.org"},
		CreateUsers: true, GroupsClaim: "teams", Roles: map[string]account.Role{"desk": account.Auditor}, DefaultRole: account.Reader,
	}, "a client secret for tests"))

	user := testkit.Must(users.CreateUser(w.ctx, directory.Profile{Name: farah.Name, Email: farah.Email, Login: "farah"}))(t)
	testkit.Must(users.UpdateUser(w.ctx, user.ID, directory.UserChange{Provisioning: new(true), AccountName: new("farah")}))(t)
	managers := directory.GroupChange{Name: new("managers"), Role: new(account.Privacy)}
	managers.Add(user.ID)
	testkit.Must(users.CreateGroup(w.ctx, managers))(t)
	var err error
	_, w.facts.SignIn, err = users.SignIn(w.ctx, farahSignsIn)
	testkit.Check(t, err)

	testkit.Must(users.AddLink(w.ctx, directory.Link{
		Provider: "staff", OutsideID: "ext-gil", Name: "Gil Moreau", Email: "gil@example.org", Login: "gil", Attributes: `{"title":"Porter"}`, Active: true,
	}))(t)
	testkit.Must(users.CreateUser(w.ctx, directory.Profile{Name: "Noor Sato", Email: noorsAddress}))(t)
	testkit.Must(users.Acknowledge(w.ctx, "servers", testkit.Must(users.Feed(w.ctx, "", 10))(t).Cursor))(t)

	// Two others have used this one's address, so deleting the user leaves them in doubt.
	left := testkit.Must(users.CreateUser(w.ctx, directory.Profile{Name: "Ivo Petrov", Email: "porter@example.org"}))(t)
	w.append(hotel, login(lethe.Party{ID: "u_day", Email: left.Email}, lastDay), login(lethe.Party{ID: "u_night", Email: left.Email}, lastDay))
	testkit.Must(users.DeleteUser(w.ctx, left.ID, "left"))(t)
}

func (w writer) forward() {
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(answer, `{"text":"Success","code":0}`)
	}))
	defer receiver.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}))
	forwarder := w.forwarder()
	for _, spec := range []forward.Spec{
		{Name: "hook", Kind: forward.Webhook, URL: receiver.URL + "/in", CA: ca},
		{Name: "siem", Kind: forward.Splunk, URL: receiver.URL, Secret: "a-token-for-tests", CA: ca, Personal: true, Actions: []string{"door.*"}, Index: "audit"},
	} {
		_, _, err := forwarder.Create(w.ctx, w.log(hotel), spec)
		testkit.Check(w.t, err)
	}
	w.append(hotel, lethe.Event{Action: "door.opened"})
	testkit.Check(w.t, forwarder.Round(w.ctx))
}

// serve leaves what a server's callers would: accounts, an answer and a subscriber's place.
func (w writer) serve() {
	log := w.log(hotel)
	for _, spec := range []account.Spec{{Name: "writer", Role: account.Writer, ExpiresAt: lastDay.AddDate(1, 0, 0)}, {Name: "revoked", Role: account.Auditor}} {
		made, key, err := w.accounts().Create(w.ctx, log, spec)
		testkit.Check(w.t, err)
		if w.facts.Keys[spec.Name] = key; spec.Name == "revoked" {
			testkit.Must(w.accounts().Revoke(w.ctx, log, made.ID))(w.t)
		}
	}
	w.closeDoorOnce()
	w.subscribe(func(event lethe.StoredEvent) bool { return event.Action == "door.closed" })
}

func (s *site) closeDoorOnce() (answer lethe.Appended, repeated bool) {
	answer, repeated, err := s.log(hotel).Once(s.ctx, onceKey, func(ctx context.Context) (lethe.Appended, error) {
		return s.log(hotel).Append(ctx, lethe.Event{Action: "door.closed"})
	})
	testkit.Check(s.t, err)
	return answer, repeated
}

// subscribe returns the event at which it was told to stop, which stays unhandled.
func (s *site) subscribe(stop func(lethe.StoredEvent) bool) (last lethe.StoredEvent) {
	errStop := errors.New("stop")
	err := s.log(hotel).Subscribe(s.ctx, "doorman", "action:door.*", func(_ context.Context, event lethe.StoredEvent) error {
		if last = event; stop(event) {
			return errStop
		}
		return nil
	})
	if !errors.Is(err, errStop) {
		s.t.Fatalf("subscribing: %v", err)
	}
	return last
}
