package scim

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe/directory"
)

const (
	defaultCount = 100
	maxCount     = 1000
)

// parameters have their names in lower case. A broken one is refused, since a filter that
// was dropped would match everyone.
func (e *exchange) parameters() (map[string]string, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(e.URL.RawQuery, ";", "%3B"))
	parameters := map[string]string{}
	for name, given := range values {
		if _, twice := parameters[strings.ToLower(name)]; twice || len(given) > 1 {
			return nil, refuse("invalidValue", "a parameter is given twice")
		}
		parameters[strings.ToLower(name)] = given[0]
	}
	if err != nil {
		return nil, refuse("invalidValue", "the URL's parameters are not percent-encoded")
	}
	return parameters, nil
}

// listing is a request for a page of resources.
type listing struct {
	// filter is nil if there is none.
	filter       *condition
	start, count int
}

func (e *exchange) listing(kind *attribute) (l listing, err error) {
	parameters, err := e.parameters()
	if err != nil {
		return l, err
	}
	l.start, l.count = 1, defaultCount
	for name, number := range map[string]*int{"startindex": &l.start, "count": &l.count} {
		if given := parameters[name]; given != "" {
			if *number, err = strconv.Atoi(given); err != nil {
				return l, refuse("invalidValue", "startIndex and count are whole numbers")
			}
		}
	}
	l.start, l.count = max(l.start, 1), min(max(l.count, 0), maxCount)
	if expression, given := parameters["filter"]; given {
		parsed, err := parseFilter(kind, expression)
		if l.filter = &parsed; err != nil {
			return l, err
		}
	}
	return l, nil
}

// equal returns what the filter says that an attribute must be, or "".
func (l listing) equal(name string) string {
	if l.filter == nil {
		return ""
	}
	return text(l.filter.equal[name])
}

// find returns the listing's page and the number of all matches. read gives the candidates, and
// count their number when there is no filter.
func (l listing) find(count func() (int, error), read func(directory.Page) ([]object, error)) (found []object, total int, err error) {
	if l.filter == nil {
		if total, err = count(); err == nil && l.count > 0 {
			found, err = read(directory.Page{Offset: l.start - 1, Limit: l.count})
		}
		return found, total, err
	}
	for page := (directory.Page{Limit: maxCount}); ; {
		candidates, err := read(page)
		if err != nil {
			return nil, 0, err
		}
		for _, resource := range candidates {
			if page.After = text(resource["id"]); l.filter.matches(resource) {
				if total++; total >= l.start && len(found) < l.count {
					found = append(found, resource)
				}
			}
		}
		if len(candidates) < page.Limit {
			return found, total, nil
		}
	}
}

func (e *exchange) answerList(s selection, resources []object, start, total int) error {
	shown := make([]object, len(resources))
	for i, resource := range resources {
		shown[i] = s.apply(resource)
	}
	return write(e.call, http.StatusOK, object{
		"schemas": []string{messagePrefix + "ListResponse"}, "totalResults": total, "startIndex": start, "itemsPerPage": len(shown), "Resources": shown,
	})
}

func (e *exchange) meta(resourceType, id string, created, modified time.Time) object {
	return object{
		"resourceType": resourceType, "location": e.base + "/" + resourceType + "s/" + id,
		"created": created.Format(time.RFC3339Nano), "lastModified": modified.Format(time.RFC3339Nano),
	}
}

// selection is the attributes to leave out of an answer, or the only ones to put in.
type selection struct {
	paths [][]*attribute
	only  bool
}

func (e *exchange) selection(kind *attribute) (s selection) {
	parameters, _ := e.parameters() // without them, the answer is whole
	names := parameters["excludedattributes"]
	if s.only = parameters["attributes"] != ""; s.only {
		names = parameters["attributes"]
	}
	for name := range strings.SplitSeq(names, ",") {
		if path := kind.resolve(strings.TrimSpace(name)); path != nil {
			s.paths = append(s.paths, path)
		}
	}
	return s
}

// below returns the selection among an attribute's parts, and whether it is named as a whole.
func (s selection) below(name string) (inner selection, whole bool) {
	inner.only = s.only
	for _, path := range s.paths {
		if path[0].name == name {
			if whole = whole || len(path) == 1; len(path) > 1 {
				inner.paths = append(inner.paths, path[1:])
			}
		}
	}
	return inner, whole
}

func (s selection) shows(name string) bool {
	inner, whole := s.below(name)
	return whole == s.only || !whole && len(inner.paths) > 0
}

func (s selection) apply(resource object) object {
	shown := object{}
	for name, value := range resource {
		switch inner, whole := s.below(name); {
		case name == "id" || name == "schemas" || s.shows(name) && (whole || len(inner.paths) == 0):
			shown[name] = value
		case s.shows(name):
			parts := slices.Clone(items(value))
			for i := range parts {
				parts[i] = inner.apply(parts[i].(object))
			}
			if _, isList := value.([]any); isList {
				shown[name] = parts
			} else {
				shown[name] = parts[0]
			}
		}
	}
	return shown
}
