package gc

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"

	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/internal/private"
)

// MaxPage is the most acknowledgements that one run looks at.
const MaxPage = 64

const maxCommandBytes = 4096

// ErrBadCommand refuses a command that does not have the exact shape.
var ErrBadCommand = errors.New("the command is not understood")

// Command says what one run looks at: either One or Page. It has no place for a time or
// for a claim about files.
type Command struct {
	// Version is 1.
	Version int `json:"version"`
	// Mutation is the run's own id, which its tombstones keep.
	Mutation string `json:"mutation"`
	One      *One   `json:"delivery,omitzero"`
	Page     *Page  `json:"page,omitzero"`
}

// One names a delivery, with the kind and the digest that it must have.
type One struct {
	Mutation string `json:"mutation"`
	Kind     string `json:"kind"`
	Digest   string `json:"digest"`
}

// Page is the first Limit acknowledgements whose mutation ids sort after After, which is
// empty or a [Report.Next].
type Page struct {
	After string `json:"after"`
	Limit int    `json:"limit"`
}

func badCommand(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadCommand, fmt.Sprintf(format, args...))
}

// ReadCommand reads a command from a JSON file of mode 0600 that is this user's own.
// Every member must be there once, and no other. No error quotes a value.
func ReadCommand(path string) (command Command, err error) {
	content, err := private.ReadFile(path, maxCommandBytes)
	if err != nil {
		return Command{}, fmt.Errorf("reading the command: %w", err)
	}
	given := jsontext.Value(bytes.TrimPrefix(content, []byte("\ufeff")))
	err = json.Unmarshal(given, &command, json.RejectUnknownMembers(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return Command{}, badCommand("it has an unknown member %q", wrong.JSONPointer)
	} else if ok {
		return Command{}, badCommand("the value at %q has the wrong type", wrong.JSONPointer)
	} else if errors.Is(err, jsontext.ErrDuplicateName) {
		return Command{}, badCommand("it has a member twice")
	} else if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Command{}, badCommand("it is not one JSON object in UTF-8: see byte %d", wrong.ByteOffset)
	} else if err != nil {
		return Command{}, err
	}
	if err := command.check(); err != nil {
		return Command{}, err
	}
	if err := given.Canonicalize(); err != nil || !bytes.Equal(given, command.canonical()) {
		return Command{}, badCommand(`a member is null, or "after" is missing`)
	}
	return command, nil
}

func (c Command) canonical() jsontext.Value {
	text, _ := json.Marshal(c) // check has seen that it is ASCII
	value := jsontext.Value(text)
	_ = value.Canonicalize()
	return value
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (c Command) check() error {
	switch {
	case c.Version != 1:
		return badCommand(`"version" must be 1`)
	case (c.One == nil) == (c.Page == nil):
		return badCommand(`give either "delivery" or "page"`)
	case c.One != nil && !digestPattern.MatchString(c.One.Digest):
		return badCommand(`"/delivery/digest" must be 64 lower-case hexadecimal digits`)
	case c.Page != nil && (c.Page.Limit < 1 || c.Page.Limit > MaxPage):
		return badCommand(`"/page/limit" must be from 1 to %d`, MaxPage)
	}
	words := [][2]string{{"/mutation", c.Mutation}}
	if c.One != nil {
		words = append(words, [2]string{"/delivery/mutation", c.One.Mutation}, [2]string{"/delivery/kind", c.One.Kind})
	} else if c.Page.After != "" {
		words = append(words, [2]string{"/page/after", c.Page.After})
	}
	for _, word := range words {
		if err := delivery.CheckMutation(word[1]); err != nil {
			return badCommand("%q is missing, or not written as an id: %v", word[0], err)
		}
	}
	return nil
}
