package console

import "github.com/lethe/lethe/forward"

var forwardingRoutes = []route{
	{"GET /forwarding", func(v *visit) error { return v.show[destinationList]("forwarding", "GET /destinations", nil) }},
	{"POST /forwarding", fresh(createDestination)}, {"POST /forwarding/{name}", fresh(changeDestination)},
	{"POST /forwarding/{name}/test", func(v *visit) error {
		return v.show[forward.TestResult]("tested", "POST "+v.destination()+"/test", nil)
	}},
	{"POST /forwarding/{name}/pause", setPaused(true)}, {"POST /forwarding/{name}/resume", fresh(setPaused(false))},
	{"POST /forwarding/{name}/delete", func(v *visit) error { return v.thenShow("/forwarding", v.do("DELETE "+v.destination(), nil)) }},
}

type destinationList struct {
	Destinations []forward.Destination `json:"destinations"`
}

func (v *visit) destination() string { return "/destinations/" + v.segment("name") }

func setPaused(paused bool) handler {
	return func(v *visit) error {
		return v.thenShow("/forwarding", v.do("PATCH "+v.destination(), forward.Change{Paused: &paused}))
	}
}

func createDestination(v *visit) error {
	spec := forward.Spec{
		Name: v.Field("name"), Kind: forward.Kind(v.Field("kind")), URL: v.Field("url"), Secret: v.Field("secret"),
		Personal: v.Field("personal") != "", Actions: v.words("actions"), CA: v.Field("ca"),
	}
	if spec.Kind == forward.Splunk { // or else the form has hidden it
		spec.Index = v.Field("index")
	}
	if v.Field("history") != "" {
		spec.After = new(int64(0))
	}
	return v.saveDestination("POST /destinations", spec)
}

// changeDestination leaves what the form has empty as it is.
func changeDestination(v *visit) error {
	var change forward.Change
	if url := v.Field("url"); url != "" {
		change.URL = &url
	}
	if secret := v.Field("secret"); secret != "" || v.Field("new_key") != "" {
		change.Secret = &secret
	}
	return v.saveDestination("PATCH "+v.destination(), change)
}

func (v *visit) saveDestination[Body forward.Spec | forward.Change](route string, body Body) error {
	made, err := v.ask[struct{ Name, Secret string }](route, body)
	if err != nil || made.Secret == "" {
		return v.thenShow("/forwarding", err)
	}
	return showSecret(v, secret{made.Name, made.Secret, "/forwarding"})
}
