package draft

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/fold"
	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

// Format lists what is safe in the records of another system's log.
type Format struct {
	name string
	safe []*safePath
}

// OwnedValue says that one value in a record is one person's own.
type OwnedValue struct {
	// Path leads from the record's root, by keys and decimal list indexes.
	Path []string
	// Party is 0 for the actor, and i+1 for Targets[i].
	Party int
	// Alias, if set, stands in place of Path. It is one more e-mail address or login
	// that leads to the person, and that the party does not show.
	Alias string
}

// machineType is the type of a party whose id is nobody's, even if it is an address.
const machineType = "service"

// safePath is a node in the tree of safe paths.
type safePath struct {
	below         map[string]*safePath
	scalar, whole bool
}

// NewFormat compiles dotted paths, in which `\.` is a dot inside a key.
func NewFormat(name string, safe []string) *Format {
	root := &safePath{}
	for _, path := range safe {
		node := root
		for key := range strings.SplitSeq(strings.ReplaceAll(path, `\.`, "\x00"), ".") {
			if key == "**" {
				node.whole = true
				break
			}
			key = strings.ReplaceAll(key, "\x00", ".")
			if node.below[key] == nil {
				if node.below == nil {
					node.below = map[string]*safePath{}
				}
				node.below[key] = &safePath{}
			}
			node = node.below[key]
		}
		node.scalar = true
	}
	return &Format{name, []*safePath{root}}
}

// And returns the format with what is safe in another as well.
func (f *Format) And(other *Format) *Format {
	return &Format{f.name, slices.Concat(f.safe, other.safe)}
}

// Draft checks an event whose Data is a record of this format.
func (f *Format) Draft(event *model.Event, owned []OwnedValue) (*Draft, error) {
	if err := checkName("format", gjson.Result{Type: gjson.String, Str: f.name}); err != nil {
		return nil, err
	}
	for _, value := range owned {
		if value.Party < 0 || value.Party > len(event.Targets) {
			return nil, refuse("", "a value is owned by party %d, which the event does not have", value.Party)
		}
	}
	text, err := encode(event, f.name, 0)
	if err != nil {
		return nil, err
	}
	p := &parser{format: f, owned: owned}
	if event.Actor != nil {
		p.noteMachine(event.Actor)
	}
	for i := range event.Targets {
		p.noteMachine(&event.Targets[i])
	}
	return p.parse(text)
}

// noteMachine gives a machine's address to the log, so that no subject is made of it.
func (p *parser) noteMachine(party *model.Party) {
	if party.Type == machineType && strings.Contains(party.ID, "@") {
		if p.mentioned == nil {
			p.mentioned = map[string]int{}
		}
		p.mentioned[fold.Text(party.ID)] = Log
	}
}

// rules are what applies to one value of a record.
type rules struct {
	safe []*safePath
	// owned are the paths that lead to the value or below it.
	owned []OwnedValue
	// owner is that of the nearest owned value above.
	owner []int
}

// recordDepth is the nesting level of an event's data.
const recordDepth = 2

func (p *parser) classifyRecord(record gjson.Result, parties []party) {
	values := make([]OwnedValue, 0, len(p.owned))
	for _, owned := range p.owned {
		if owned.Alias == "" {
			values = append(values, owned)
		} else if party := parties[owned.Party]; party.isPerson && party.owner[0] >= 0 {
			p.addAlias(party.owner[0], owned.Alias)
		}
	}
	p.classifyValue(record, 0, rules{p.format.safe, values, only(Everyone)}, parties)
}

func (p *parser) addAlias(person int, text string) {
	who := identity{login: text}
	if strings.Contains(text, "@") {
		who = identity{email: text}
	}
	aliases, _ := who.aliases(p.source) // one that is too long leads nowhere
	for _, alias := range aliases {
		known := &p.draft.People[person].Aliases
		if slices.Contains(*known, alias) {
			continue
		}
		if *known = append(*known, alias); alias.Kind == model.AliasAddress {
			p.addresses = append(p.addresses, needle{alias.Value, person})
		} else {
			p.names = append(p.names, needle{mention.Name(alias.Value), person})
		}
	}
}

func (p *parser) classifyValue(value gjson.Result, level int, r rules, parties []party) {
	var ownedHere, ownedBelow, scalar, whole, safeBelow bool
	for _, owned := range r.owned {
		if len(owned.Path) > level {
			ownedBelow = true
		} else if party := parties[owned.Party]; party.isPerson {
			ownedHere, r.owner = true, party.owner
		}
	}
	for _, path := range r.safe {
		scalar, whole, safeBelow = scalar || path.scalar, whole || path.whole, safeBelow || path.below != nil
	}
	depth := recordDepth + level
	switch {
	case !ownedHere && !ownedBelow && (whole || scalar && isScalars(value)):
		p.scan(value, depth, nil)
	case value.Type != gjson.JSON || !ownedBelow && !safeBelow:
		p.seal(value, depth, r.owner)
	case !p.tooDeep(depth):
		var safe [4]*safePath
		value.ForEach(func(key, item gjson.Result) bool {
			name := key.Str
			if key.Type == gjson.Number {
				name = strconv.Itoa(int(key.Num))
			}
			below := r.descend(name, level, ownedHere, safe[:0])
			if key.Type == gjson.String && !whole && !r.lists(name) && !isFieldName(name) {
				p.seal(key, depth, r.owner)
			} else {
				p.scanKey(key, depth, nil)
			}
			p.classifyValue(item, level+1, below, parties)
			return p.err == nil
		})
	}
}

// lists reports whether a safe path names this very key.
func (r rules) lists(name string) bool {
	return slices.ContainsFunc(r.safe, func(path *safePath) bool { return path.below[name] != nil })
}

// isFieldName tells a key that a schema gave from one that may be data, such as a
// name or a telephone number.
func isFieldName(key string) bool {
	isLetter := func(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' }
	return key != "" && (isLetter(rune(key[0])) || strings.ContainsRune("_@$", rune(key[0]))) &&
		!strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' })
}

// descend returns the rules for one member of a value.
func (r rules) descend(name string, level int, ownedHere bool, safe []*safePath) rules {
	for _, path := range r.safe {
		if path.whole && !ownedHere {
			safe = append(safe, &safePath{whole: true})
		}
		for _, next := range [...]*safePath{path.below[name], path.below["*"]} {
			if next != nil {
				safe = append(safe, next)
			}
		}
	}
	var owned []OwnedValue
	for _, value := range r.owned {
		if len(value.Path) > level && value.Path[level] == name {
			owned = append(owned, value)
		}
	}
	return rules{safe, owned, r.owner}
}

// isScalars reports a scalar, or a list of nothing else.
func isScalars(value gjson.Result) bool {
	if value.Type != gjson.JSON {
		return true
	}
	scalars := value.IsArray()
	value.ForEach(func(_, item gjson.Result) bool {
		scalars = scalars && item.Type != gjson.JSON
		return scalars
	})
	return scalars
}

// Masked returns Text with a string in place of each value or key to seal.
func (d *Draft) Masked(mask string) string {
	var text []byte
	done := 0
	for _, value := range d.Values {
		if value.Start >= done {
			text = AppendString(append(text, d.Text[done:value.Start]...), mask)
			done = value.End
		}
	}
	return string(append(text, d.Text[done:]...))
}
