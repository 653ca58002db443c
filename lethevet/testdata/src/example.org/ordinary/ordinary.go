// Package ordinary uses parts of the standard library that reach maps, the clock or
// randomness inside, where it never shows.
package ordinary

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

var word = regexp.MustCompile(`\w+`)

type timeout struct{}

func (timeout) Error() string { return time.Now().String() }

func apply(tables lethe.Tables, event lethe.StoredEvent, labels map[string]string) error {
	encoded, err := json.Marshal(labels)
	if err != nil {
		return errors.Join(fmt.Errorf("labels: %w", err), errors.New(err.Error()))
	}
	words := word.FindAllString(strings.ToLower(fmt.Sprint(labels)), -1)
	sort.Strings(words)
	due := event.RecordedAt.Add(time.Hour).UTC()
	return tables.Exec("", encoded, slices.Compact(words), due.Format(time.RFC3339), due.After(time.Unix(0, 0)), due.Sub(event.RecordedAt))
}
