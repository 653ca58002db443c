package console

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

var retentionRoutes = []route{
	{"GET /retention", showRetention}, {"POST /retention/preview", previewPolicy}, {"POST /retention", fresh(savePolicy)},
	{"POST /retention/prune/preview", func(v *visit) error {
		return v.show[lethe.Pruned]("prune-preview", "POST /prune", object{"dry_run": true})
	}},
	{"POST /retention/prune", func(v *visit) error { return v.show[lethe.Pruned]("pruned", "POST /prune", nil) }},
}

const (
	pruneQuery  = "action:lethe.pruned,lethe.expired"
	shownPrunes = 20
)

type retentionPage struct {
	Policy lethe.Retention
	Stages []stage
	Events int64
	Prunes []prune
}

// stage is a part of the history, with its place in the picture in hundredths.
type stage struct {
	Name        string
	Events      int64
	Left, Width float64
}

type prune struct {
	row
	First, Last int64
}

func (p prune) Events() int64 { return p.Last - p.First + 1 }

func showRetention(v *visit) (err error) {
	var page retentionPage
	if page.Policy, err = v.ask[lethe.Retention]("GET /retention", nil); err != nil {
		return err
	}
	info, err := v.ask[lethe.LogInfo]("GET ", nil)
	if err != nil {
		return err
	}
	page.Events, page.Stages = info.Events, []stage{{Name: "expired", Events: info.Expired}, {Name: "archived", Events: info.Pruned - info.Expired}, {Name: "live", Events: info.Events - info.Pruned}}
	left := 0.0
	for i := range page.Stages {
		s := &page.Stages[i]
		s.Left, s.Width = left, 100*float64(s.Events)/float64(max(info.Events, 1))
		left += s.Width
	}
	found, err := v.ask[eventList](withParameters("GET /events", "q", pruneQuery, "limit", strconv.Itoa(shownPrunes)), nil)
	if err != nil {
		return err
	}
	for _, event := range found.Events {
		data := gjson.GetBytes(event, "data")
		page.Prunes = append(page.Prunes, prune{rowOf(event), data.Get("first").Int(), cmp.Or(data.Get("last").Int(), data.Get("through").Int())})
	}
	return v.render("retention", page)
}

// policy reads the form, in which an empty period is none.
func (v *visit) policy() (policy lethe.Retention, err error) {
	read := func(name string) lethe.Period {
		period, failure := lethe.ParsePeriod(cmp.Or(v.Field(name), "none"))
		err = cmp.Or(err, failure)
		return period
	}
	policy = lethe.Retention{Keep: read("keep"), ArchiveKeep: read("archive_keep"), ContextKeep: read("context_keep"), LateWindow: read("late_window")}
	return policy, cmp.Or(err, policy.Check())
}

type policyPreview struct {
	Policy lethe.Retention
	// Now is what the next prune would do under it.
	Now lethe.Pruned
}

// Destroys reports a policy under which something goes for good, now or later.
func (p policyPreview) Destroys() bool { return p.Policy.ArchiveKeep != 0 || p.Policy.ContextKeep != 0 }

func previewPolicy(v *visit) error {
	policy, err := v.policy()
	if err != nil {
		return err
	}
	now, err := v.ask[lethe.Pruned](withParameters("GET /retention/preview",
		"keep", policy.Keep.String(), "archive_keep", policy.ArchiveKeep.String(), "context_keep", policy.ContextKeep.String()), nil)
	if err != nil {
		return err
	}
	return v.render("policy-preview", policyPreview{policy, now})
}

func savePolicy(v *visit) error {
	policy, err := v.policy()
	if err == nil && (policyPreview{Policy: policy}).Destroys() {
		err = v.checkTyped("destroy")
	}
	if err != nil {
		return err
	}
	return v.thenShow("/retention", v.do("PATCH /retention", policy))
}
