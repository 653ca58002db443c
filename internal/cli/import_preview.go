package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/cli/display"
)

const (
	previewPeople = 20
	previewWidth  = 100
)

func (a *app) previewImport(ctx context.Context, paths []string, options importer.Options) error {
	options.Progress = a.messages.Progress("Checking", display.Bytes)
	preview, err := importer.DryRun(ctx, paths, options)
	if err != nil {
		return err
	}
	shown := a.show(preview, a.showPreview)
	if preview.Rejected > 0 {
		err = fmt.Errorf("%s would be rejected", display.Count(preview.Rejected, "record"))
	}
	return both(err, shown)
}

func (a *app) showPreview(preview importer.Preview) error {
	var skipped string
	if preview.Skipped > 0 {
		skipped = ", skip " + display.Count(preview.Skipped, "record")
	}
	a.out.linef("Would import %s%s and reject %s. Nothing was stored.",
		display.Count(preview.Events, "event"), skipped, display.Count(preview.Rejected, "record"))
	if !preview.First.IsZero() {
		a.out.linef("They run from %s to %s.", display.Time(preview.First), display.Time(preview.Last))
	}
	if preview.Events > 0 {
		a.showPeopleFound(preview.People)
	}
	for _, format := range slices.Sorted(maps.Keys(preview.Formats)) {
		fields := preview.Fields[format]
		a.out.linef("")
		a.out.linef("Format %s: %s", format, display.Count(preview.Formats[format], "event"))
		a.showFields("Clear:", fields.Clear)
		a.showFields("Sealed:", fields.Sealed)
		a.showFields("Dropped:", fields.Dropped)
	}
	if preview.Partial {
		a.notef("There are more people or fields than a dry run lists.")
	}
	return nil
}

func (a *app) showPeopleFound(people []importer.Person) {
	a.out.linef("")
	a.out.linef("People found: %s", display.Number(int64(len(people))))
	for _, person := range people[:min(len(people), previewPeople)] {
		var names []string
		for _, alias := range person.Aliases {
			if !slices.Contains(names, alias.Value) && len(names) < previewPeople {
				names = append(names, alias.Value)
			}
		}
		a.out.linef("  %s (%s)", strings.Join(names, ", "), display.Count(person.Events, "event"))
	}
	if more := len(people) - previewPeople; more > 0 {
		a.out.linef("  and %s more, which --json lists", display.Number(int64(more)))
	}
}

func (a *app) showFields(title string, paths []string) {
	for len(paths) > 0 {
		line := paths[0]
		for paths = paths[1:]; len(paths) > 0 && len(line)+len(paths[0]) < previewWidth; paths = paths[1:] {
			line += "  " + paths[0]
		}
		a.out.linef("  %-9s%s", title, line)
		title = ""
	}
}
