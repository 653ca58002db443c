package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
)

const (
	scimProvider = "bench"
	scimRequests = 1000
)

// A row's events are its users. The requests go to the built server, one at a time.
func directoryRows() (rows []row) {
	small := side{name: "SCIM PATCH of a group of ten", prepare: fillDirectory(10), run: overSCIM(addLastUser)}
	for _, database := range databases {
		lookUp := row{
			name: "scim-lookup", work: "SCIM lookup by userName among 100,000 users", events: 100_000, targets: []target{takesUnder(5 * time.Millisecond)},
			lethe: side{name: "SCIM filter", prepare: fillDirectory(0), run: overSCIM(lookUpUser)},
		}
		addMember := row{
			name: "scim-member", work: "SCIM PATCH that adds a member to a group of 10,000", events: 10_001,
			lethe:   side{name: "SCIM PATCH of a large group", prepare: fillDirectory(10_000), run: overSCIM(addLastUser)},
			targets: []target{times(0.8, small.on(database).asPeer("a group of ten"))},
		}
		rows = append(rows, lookUp.on(database), addMember.on(database))
	}
	return rows
}

func userName(number int) string { return fmt.Sprintf("user-%d@example.org", number) }

// fillDirectory makes the users, and a group of up to so many of them that lacks the last.
func fillDirectory(members int) step {
	return func(ctx context.Context, t *trial) error {
		return t.withStore(ctx, directory.With(lethe.Options{}), func(_ *lethe.Store, log *lethe.Log) error {
			users, group := directory.Of(log), directory.GroupChange{Provider: scimProvider, Name: new("Staff")}
			for number := range t.Events {
				name := userName(number)
				link, err := users.AddLink(ctx, directory.Link{
					Provider: scimProvider, OutsideID: fmt.Sprint(number), Name: fmt.Sprint("User ", number), Email: name, Login: name, Active: true,
					Attributes: fmt.Sprintf(`{"externalId":"%[1]d","displayName":"User %[1]d","emails":[{"type":"work","primary":true,"value":%[2]q}]}`, number, name),
				})
				if err != nil {
					return err
				} else if number < min(members, t.Events-1) {
					group.Add(link.User)
				}
			}
			if _, err := users.CreateGroup(ctx, group); err != nil {
				return err
			}
			_, err := log.Upkeep(ctx) // or the server would verify it all while it is timed
			return err
		})
	}
}

// scimClient adds up the time of the requests that it is told to.
type scimClient struct {
	url, key string
	users    int
	spent    time.Duration
}

type scimList struct {
	Resources []struct{ ID string }
}

func overSCIM(step func(context.Context, *scimClient) error) step {
	return func(ctx context.Context, t *trial) error {
		c := &scimClient{users: t.Events}
		err := t.withStore(ctx, directory.With(lethe.Options{}), func(store *lethe.Store, log *lethe.Log) error {
			accounts, err := account.New(store, account.Options{})
			if err == nil {
				_, c.key, err = accounts.Create(ctx, log, account.Spec{Name: scimProvider, Role: account.SCIM})
			}
			return err
		})
		if err != nil {
			return err
		}
		return t.withServer(ctx, func(address string) (err error) {
			c.url = "http://" + address + "/scim/v2/" + logName
			for i := 0; i < scimRequests && err == nil; i++ {
				err = step(ctx, c)
			}
			t.result.Rate = scimRequests / c.spent.Seconds()
			return err
		})
	}
}

func (c *scimClient) call(ctx context.Context, method, path, body string) (list scimList, took time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return list, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return list, 0, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&list); response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the server answered %s", response.Status)
	}
	return list, time.Since(start), err
}

// find returns the id of the one match of a filter.
func (c *scimClient) find(ctx context.Context, resources, filter string) (id string, took time.Duration, err error) {
	list, took, err := c.call(ctx, http.MethodGet, resources+"?excludedAttributes=members&filter="+url.QueryEscape(filter), "")
	if err = errors.Join(err, checkCount("matches", int64(len(list.Resources)), 1)); err != nil {
		return "", 0, err
	}
	return list.Resources[0].ID, took, nil
}

func lookUpUser(ctx context.Context, c *scimClient) error {
	_, took, err := c.find(ctx, "/Users", fmt.Sprintf("userName eq %q", strings.ToUpper(userName(rand.IntN(c.users)))))
	c.spent += took
	return err
}

// addLastUser also checks that they are a member and removes them again, off the clock.
func addLastUser(ctx context.Context, c *scimClient) error {
	user, _, userErr := c.find(ctx, "/Users", fmt.Sprintf("userName eq %q", userName(c.users-1)))
	group, _, groupErr := c.find(ctx, "/Groups", `displayName eq "Staff"`)
	const patch = `{"Operations":[{"op":%q,"path":"members","value":[{"value":%q}]}]}`
	_, took, addErr := c.call(ctx, http.MethodPatch, "/Groups/"+group, fmt.Sprintf(patch, "add", user))
	c.spent += took
	_, _, memberErr := c.find(ctx, "/Groups", fmt.Sprintf("members eq %q", user))
	_, _, removeErr := c.call(ctx, http.MethodPatch, "/Groups/"+group, fmt.Sprintf(patch, "remove", user))
	return errors.Join(userErr, groupErr, addErr, memberErr, removeErr)
}
