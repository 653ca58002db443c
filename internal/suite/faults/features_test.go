package faults

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	issuer = "https://id.example.org"
	sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
)

func identityOf(name string) directory.Identity {
	return directory.Identity{Provider: "okta", Issuer: issuer, OutsideID: "sub-" + name, Email: name + "@example.net", EmailVerified: true}
}

// addUsers makes users who are active, disabled and deleted, with links, a group and an agent.
func (s *specimen) addUsers(log *lethe.Log) {
	t, ctx, d := s.t, s.t.Context(), directory.Of(log)
	provider := directory.Provider{Name: "okta", Issuer: issuer, ClientID: "lethe", TrustedDomains: []string{"example.net"}, DefaultRole: account.Reader}
	testkit.Check(t, errors.Join(d.SetProvider(ctx, provider, "a secret"), d.SetPolicy(ctx, directory.Policy{EraseDisabledAfter: 30 * lethe.Day})))
	group := directory.GroupChange{Name: new("Security"), Role: new(account.Auditor)}
	for _, name := range []string{"ana", "ben", "cyd"} {
		profile := directory.Profile{Name: "User " + name, Email: name + "@example.net", Login: name}
		id := testkit.Must(d.CreateUser(ctx, profile))(t).ID
		testkit.Must(d.UpdateUser(ctx, id, directory.UserChange{Provisioning: new(true), AccountName: &name, SSHKeys: &[]string{sshKey}}))(t)
		testkit.Must(d.AddLink(ctx, directory.Link{User: id, Provider: "hr", Kind: directory.SCIM, OutsideID: "e-" + name, Profile: profile, Active: true}))(t)
		_, token, err := d.SignIn(ctx, identityOf(name))
		testkit.Check(t, err)
		s.users, s.tokens = append(s.users, id), append(s.tokens, token)
		group.Add(id)
	}
	testkit.Must(d.CreateGroup(ctx, group))(t)
	testkit.Must(d.Acknowledge(ctx, "bastion", testkit.Must(d.Feed(ctx, "", 100))(t).Cursor))(t)
	testkit.Must(d.UpdateUser(ctx, s.users[1], directory.UserChange{Active: new(false)}))(t)
	testkit.Must(d.DeleteUser(ctx, s.users[2], ""))(t)
}

func (i *interview) aboutUsers(users, tokens []string) {
	ctx, d := i.ctx, directory.Of(i.Log)
	i.hear("the users")(d.Users(ctx, "", directory.Page{}))
	for _, id := range users {
		i.hear("a user")(d.User(ctx, id))
		i.hear("a user's links")(d.LinksOf(ctx, id))
		i.hear("a user's groups")(d.Groups(ctx, directory.GroupQuery{Member: id}, directory.Page{}))
	}
	for _, name := range []string{"ana", "ben@example.net", "cyd"} {
		i.hear("the user " + name)(d.FindUser(ctx, name))
	}
	for _, token := range tokens {
		i.hear("the sign-in of a token")(directory.Authenticate(ctx, i.Store, token))
	}
	i.hear("the providers")(d.Providers(ctx))
	i.hear("the client secret")(d.ClientSecret(ctx, "okta"))
	i.hear("the directory's policy")(d.Policy(ctx))
	i.hear("the agents")(d.Agents(ctx))
	i.hear("the feed")(d.Feed(ctx, "", 100))
}

// signIn comes last, because its events have ids that are others each time.
func (i *interview) signIn() {
	for _, name := range []string{"ana", "ben", "cyd"} {
		signedIn, _, err := directory.Of(i.Log).SignIn(i.ctx, identityOf(name))
		i.hear("signing in "+name)([]string{signedIn.User, string(signedIn.Role)}, err)
	}
}

// webhook keeps what it is sent.
type webhook struct {
	mu     sync.Mutex
	bodies []string
}

func (w *webhook) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of one is another answer
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bodies = append(w.bodies, string(body))
}

func (w *webhook) take() (bodies []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	bodies, w.bodies = w.bodies, nil
	return bodies
}

func forwarderOf(store *lethe.Store) *forward.Forwarder {
	return forward.New(store, forward.Options{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
}

var errHeard = errors.New("heard enough")

// subscribe handles so many events, and returns the number of the next.
func subscribe(ctx context.Context, log *lethe.Log, name string, count int) (next int64, err error) {
	err = log.Subscribe(ctx, name, "action:"+harness.VisitAction, func(_ context.Context, event lethe.StoredEvent) error {
		if next, count = event.Seq, count-1; count < 0 {
			return errHeard
		}
		return nil
	})
	if errors.Is(err, errHeard) {
		err = nil
	}
	return next, err
}

var subscriptions = []string{"mailer", "indexer"}

// addFollowers makes subscriptions, a destination that has been sent to, and one that is paused.
func (s *specimen) addFollowers(log *lethe.Log) {
	t, ctx, forwarder := s.t, s.t.Context(), forwarderOf(log.Store())
	receiver := httptest.NewServer(&s.webhook)
	t.Cleanup(receiver.Close)
	for _, name := range []string{"siem", "paused"} {
		_, _, err := forwarder.Create(ctx, log, forward.Spec{Name: name, Kind: forward.Webhook, URL: receiver.URL, Actions: []string{harness.VisitAction}})
		testkit.Check(t, err)
	}
	_, _, err := forwarder.Change(ctx, log, "paused", forward.Change{Paused: new(true), Personal: new(true)})
	testkit.Check(t, errors.Join(err, forwarder.Round(ctx)))
	for i, name := range subscriptions {
		testkit.Must(subscribe(ctx, log, name, i+1))(t)
	}
}

func (i *interview) aboutFollowers(receiver *webhook) {
	forwarder := forwarderOf(i.Store)
	i.hear("the destinations")(forwarder.List(i.ctx, i.Log))
	receiver.take()
	err := forwarder.Round(i.ctx)
	i.hear("what is forwarded")(receiver.take(), err)
	i.hear("the destinations afterwards")(forwarder.List(i.ctx, i.Log))
	for _, name := range subscriptions {
		i.hear("the next event of " + name)(subscribe(i.ctx, i.Log, name, 0))
	}
}

// fillInbox commits once the store is closed, which would otherwise drain it. A record's salt
// is another each time, so the events are for a log whose tree is not asked about afterwards.
func (s *specimen) fillInbox() {
	t, ctx, replica, db := s.t, s.t.Context(), s.MustOpen(), testdb.Open(s.t, s.Store.Database)
	log := testkit.Must(replica.Store.Log(ctx, harness.ExpiringLog))(t)
	tx := testkit.Must(db.BeginTx(ctx, nil))(t)
	for _, id := range []string{"queued-1", "queued-2"} {
		testkit.Check(t, log.AppendTx(ctx, tx, lethe.Event{ID: id, Action: "order.placed", Data: []byte(`{"total":7}`)}))
	}
	testkit.Check(t, errors.Join(replica.Close(), tx.Commit(), db.Close()))
}
