package order

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"example.org/library"
	"github.com/lethe/lethe"
)

func mended(tables lethe.Tables, m map[string]int) error {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		tables.Exec("", key)
	}
	var keys []string
	if len(m) > 0 {
		for key := range m {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	sort.Strings(keys)

	filled, i := make([]string, len(m)), 0
	for key := range m {
		filled[i] = key
		i++
	}
	slices.Sort(filled)
	values := slices.Collect(maps.Values(m))
	slices.Sort(values)
	borrowed := library.Keys(m)
	slices.Sort(borrowed)

	lower, counts, twice := map[string]bool{}, map[int]int{}, map[string]int{}
	var sum, most, least int
	for key, n := range m {
		if n < 0 {
			return fmt.Errorf("%s is negative", key)
		}
		name := strings.ToLower(key)
		lower[name] = true
		counts[n]++
		twice[key] = twice[key] + n
		sum += n
		least = min(least, n)
		if n > most {
			most = n
		}
	}
	for n := range maps.Values(m) {
		sum += n
	}
	found := false
	for key := range m {
		if lower[key] {
			found = true
			break
		}
	}
	for key, n := range twice {
		if n == 0 {
			delete(twice, key)
		}
	}
	return tables.Exec("", keys, filled, values, borrowed, sum, most, found, has(m, 1), maps.Collect(maps.All(m)), maps.Clone(m))
}

func has(m map[string]int, wanted int) bool {
	for _, n := range m {
		if n == wanted {
			return true
		}
	}
	return false
}

func nested(tables lethe.Tables, groups map[string][]any) error {
	var names []string
	total := 0
	for name, items := range groups {
		var weight = len(name)
		for i := 0; i < weight; i++ {
			total++
		}
		for _, item := range items {
			switch item := item.(type) {
			case int:
				total += item
			case nil:
				break
			}
		}
		switch {
		case weight > 3:
			names = append(names, name)
		}
	}
	names = append(names, "all")
	slices.Sort(names)
	return tables.Exec("", names, total)
}
