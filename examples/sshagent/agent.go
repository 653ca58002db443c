package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

type account struct {
	User, State, Name string
	SSHKeys           []string `json:"ssh_keys"`
}

type page struct {
	Accounts      []account
	After, Cursor string
	More          bool
}

type agent struct {
	url, key, name, dir string
	// acknowledged is the last cursor that this process has sent.
	acknowledged string
}

// sync applies what has changed, and then acknowledges it.
func (a *agent) sync(ctx context.Context) error {
	var p page
	if err := a.call(ctx, http.MethodGet, "feed?limit=1000&agent="+url.QueryEscape(a.name), nil, &p); err != nil {
		return err
	}
	// At the start, or after the server's database was restored, the files may be of users
	// whom the feed will never mention.
	whole := p.After != a.acknowledged
	if !whole && len(p.Accounts) == 0 {
		return nil
	} else if whole {
		p = page{Cursor: "0", More: true}
	}
	changes := p.Accounts
	for p.More {
		next := "feed?limit=1000&cursor=" + url.QueryEscape(p.Cursor)
		p = page{}
		if err := a.call(ctx, http.MethodGet, next, nil, &p); err != nil {
			return err
		}
		changes = append(changes, p.Accounts...)
	}
	if err := apply(a.dir, changes, whole); err != nil {
		return err
	}
	err := a.call(ctx, http.MethodPost, "acknowledgements", map[string]string{"agent": a.name, "cursor": p.Cursor}, &page{})
	if err == nil {
		a.acknowledged = p.Cursor
	}
	return err
}

func (a *agent) call(ctx context.Context, method, path string, body map[string]string, answer *page) error {
	var content io.Reader
	if body != nil {
		text, _ := json.Marshal(body) // it is all strings
		content = bytes.NewReader(text)
	}
	request, err := http.NewRequestWithContext(ctx, method, a.url+"/provisioning/"+path, content)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.key)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var problem struct{ Detail string }
		err := json.NewDecoder(response.Body).Decode(&problem)
		return errors.Join(fmt.Errorf("the server answered %s: %s", response.Status, problem.Detail), err)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
