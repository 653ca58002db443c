package settings

import (
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/witness"
)

// OpenWitnesses returns the witnesses, without contacting them.
func (s Settings) OpenWitnesses() (witnesses []model.Witness, err error) {
	words := strings.Fields(strings.ReplaceAll(s.Witnesses, ",", " "))
	if len(words)%2 != 0 {
		return nil, model.Invalidf("write each of the witnesses as its key, a space and its URL, with commas between them")
	}
	for pair := range slices.Chunk(words, 2) {
		client, err := witness.New(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		witnesses = append(witnesses, client)
	}
	return witnesses, nil
}
