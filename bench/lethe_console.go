package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// ownEvents record the account and the sign-in.
const ownEvents = 2

func consoleRows() []row {
	first := row{
		name: "console", work: "The console's first page, with its histogram", events: 1_000_000,
		lethe: side{name: "lethe serve, first page", prepare: fill, run: loadFirstPage}, targets: []target{takesUnder(300 * time.Millisecond)},
	}
	return onBoth(first)
}

// loadFirstPage times the first visit to a server that has just started, so none of its caches
// helps. It fetches the page and then the histogram, as a browser does, and draws neither.
func loadFirstPage(ctx context.Context, t *trial) error {
	var events, key string
	err := t.withLog(ctx, func(log *lethe.Log) error {
		accounts, err := account.New(log.Store(), account.Options{})
		if events = "/console/logs/" + log.Name() + "/events"; err == nil {
			_, key, err = accounts.Create(ctx, log, account.Spec{Name: "bench", Role: account.Admin})
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.withServer(ctx, func(address string) error {
		jar, _ := cookiejar.New(nil) // it cannot fail without options
		browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		signedIn, err := browser.PostForm("http://"+address+"/console/sign-in", url.Values{"key": {key}})
		if err != nil {
			return err
		}
		defer signedIn.Body.Close()
		return t.measure(1, func() error {
			if err := fetchPage(browser, "http://"+address+events, fmt.Sprintf(`data-seq="%d"`, t.Events)); err != nil {
				return err
			}
			return fetchPage(browser, "http://"+address+events+"/histogram", fmt.Sprintf("<h2>%d events", t.Events+ownEvents))
		})
	}, "--background=false") // or the server would be verifying the million new events meanwhile
}

func fetchPage(browser *http.Client, url, want string) error {
	response, err := browser.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(strings.ReplaceAll(string(page), ",", ""), want) {
		err = fmt.Errorf("%s answers %s, without %s", url, response.Status, want)
	}
	return err
}
