package order

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.org/library"
	"github.com/lethe/lethe"
)

func joined(m map[string]int) (text string) {
	for key := range m {
		text += key
	}
	return text
}

func broken(tables lethe.Tables, m map[string]int, prices map[string]float64) error {
	for key := range m { // want `reaches the order of a map: order.broken → range m; sort the keys`
		if err := tables.Exec("", key); err != nil {
			return err
		}
	}
	for key := range maps.Keys(m) { // want `order.broken → maps.Keys`
		tables.Exec("", key)
	}
	var unsorted, late []string
	for key := range m { // want `range m`
		unsorted = append(unsorted, key)
	}
	for key := range m { // want `range m`
		late = append(late, key)
	}
	tables.Exec("", unsorted, late[0])
	slices.Sort(late)

	var total float64
	for _, price := range prices { // want `range prices`
		total += price
	}
	var last string
	for key := range m { // want `range m`
		last = key
	}
	rank, next := map[string]int{}, 0
	for key := range m { // want `range m`
		rank[key] = next
		next++
	}
	groups := map[int][]string{}
	for key, n := range m { // want `range m`
		groups[n] = append(groups[n], key)
	}
	for _, n := range m { // want `range m`
		if next += n; n == 0 {
			break
		}
	}
	for _, n := range m { // want `range m`
		if n > 0 {
			last = "up"
		} else {
			last = "down"
		}
	}
	var text strings.Builder
	for key := range m { // want `range m`
		if _, err := fmt.Fprint(&text, key); err != nil {
			return err
		}
	}
	return tables.Exec("", total, last,
		joined(m),                      // want `order.broken → order.joined → range m \(broken.go:\d+\)`
		first(m),                       // want `order.first`
		slices.Collect(maps.Values(m)), // want `maps.Values`
		library.Keys(m),                // want `library.Keys → range m`
	)
}

func first(m map[string]int) string {
	for key := range m {
		return key
	}
	return ""
}
