package draft

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
)

func fromTyped(event model.Event) (*Draft, error) {
	if len(event.Data) > 0 {
		return nil, refuse("data", "cannot be given beside a typed event's value")
	}
	payload, err := event.Payload.Encode(event.Stream)
	if err != nil {
		return nil, err
	}
	owners := make([]model.Party, len(payload.Owners))
	for i, owner := range payload.Owners {
		owners[i] = model.Party{Type: "user", ID: owner.ID}
	}
	event.Targets, event.Data = append(owners, event.Targets...), []byte(payload.Data)
	text, err := encode(&event, "", payload.Version)
	if err != nil {
		return nil, err
	}
	return parseWith(text, payload)
}

// classifyPayload seals the tagged fields of a typed event, whose owners are its
// first targets. The type has said what is personal, so nothing is searched for.
func (p *parser) classifyPayload(data gjson.Result, parties []party) {
	// Without a marker, the walk could only find the data too deep.
	if strings.Contains(data.Raw, Marker) || strings.Count(data.Raw, "{")+strings.Count(data.Raw, "[") >= model.MaxDepth {
		p.markersOnly = true
		p.scan(data, 2, nil)
	}
	if p.err != nil {
		return
	}
	markers := len(p.draft.Values)
	for _, value := range p.payload.Values {
		start, end, owner := data.Index+value.Start, data.Index+value.End, parties[1+value.Owner].owner
		// A marker inside a tagged value belongs to that value's owner.
		sealedAlready := false
		for i := range p.draft.Values[:markers] {
			if inner := &p.draft.Values[i]; start <= inner.Start && inner.End <= end {
				inner.Owners, sealedAlready = owner, sealedAlready || inner.Start == start
			}
		}
		if !sealedAlready {
			p.draft.Values = append(p.draft.Values, Value{start, end, owner})
		}
	}
	for i, owner := range p.payload.Owners {
		person := &p.draft.People[parties[1+i].owner[0]]
		for _, given := range owner.Addresses {
			for _, address := range EmailAddresses(given) {
				alias := model.Alias{Kind: model.AliasAddress, Value: address}
				if len(address) <= model.MaxNameBytes && !slices.Contains(person.Aliases, alias) {
					person.Aliases = append(person.Aliases, alias)
				}
			}
		}
	}
}
