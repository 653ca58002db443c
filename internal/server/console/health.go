package console

import (
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/api"
)

var healthRoutes = []route{
	{"GET /health", needs(account.Auditor, showHealth)},
	{"POST /health/verify", func(v *visit) error {
		return v.show[lethe.Report]("verified", "POST /verify", object{"checkpoint": v.keptCheckpoint(), "witnesses": v.words("witnesses")})
	}},
	{"POST /health/repair", func(v *visit) error { return v.thenShow("/health", v.do("POST /repair", nil)) }},
	{"POST /health/checkpoint", func(v *visit) error { return v.download("GET /checkpoint", nil, "checkpoint.txt") }},
	{"POST /health/report", func(v *visit) error {
		return v.download(withParameters("GET /report", "since", v.Field("since"), "until", v.Field("until")), nil, "report.html")
	}},
}

type healthPage struct {
	lethe.Health
	PublicKey string
	api.WitnessList
	// Unread says why the witnesses are not known. The findings must show all the same.
	Unread string
}

// showHealth sends the frame first, because the doctor may take a while.
func showHealth(v *visit) (err error) {
	if !v.IsPart() {
		return v.render("health", "")
	}
	var page healthPage
	if page.Health, err = v.ask[lethe.Health]("GET /doctor", nil); err == nil {
		page.PublicKey, err = v.askText("GET /public-key")
	}
	if err != nil {
		return err
	}
	if page.WitnessList, err = v.ask[api.WitnessList]("GET /witnesses", nil); err != nil {
		page.Unread = err.Error()
	}
	return v.render("findings", page)
}

// keptCheckpoint undoes what a form does to a note's line ends.
func (v *visit) keptCheckpoint() string {
	if v.Field("checkpoint") == "" {
		return ""
	}
	return strings.ReplaceAll(v.Field("checkpoint"), "\r\n", "\n") + "\n"
}
