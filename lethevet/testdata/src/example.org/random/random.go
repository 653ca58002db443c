package random

import (
	secure "crypto/rand"
	old "math/rand"
	"math/rand/v2"

	"example.org/library"
	"github.com/lethe/lethe"
)

func broken(tables lethe.Tables, _ lethe.StoredEvent) error {
	return tables.Exec("",
		old.Int(),       // want `reaches randomness: random.broken → rand.Int;`
		rand.N(6),       // want `rand.N`
		secure.Text(),   // want `rand.Text`
		library.NewID(), // want `random.broken → library.NewID → library.entropy → rand.Reader \(library.go:\d+\)`
	)
}

func mended(tables lethe.Tables, event lethe.StoredEvent) error {
	return tables.Exec("", event.Seq%6, library.ParseID(event.ID))
}
