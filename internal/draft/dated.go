package draft

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

// Dated marks the values that expire before their event: the context, and sealed strings
// that hold an IP address. It is nil if there are none. A typed event's data is left alone,
// because projections must be able to replay it.
func (d *Draft) Dated() (dated []bool) {
	fields := gjson.GetMany(d.Text, "action", "context", "data_version")
	action, context, isTyped := fields[0].Str, fields[1], fields[2].Exists()
	if strings.HasPrefix(action, model.OwnPrefix) {
		return nil
	}
	for i, value := range d.Values {
		inContext := context.Exists() && context.Index <= value.Start && value.End <= context.Index+len(context.Raw)
		text := d.Text[value.Start:value.End]
		if inContext || !isTyped && text[0] == '"' && mention.HasIP(mention.Readable(gjson.Parse(text).Str)) {
			if dated == nil {
				dated = make([]bool, len(d.Values))
			}
			dated[i] = true
		}
	}
	return dated
}
