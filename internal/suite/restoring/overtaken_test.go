package restoring

import (
	"fmt"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

// A process looks for a new master key once it has read a head from after a rotation, and
// before it reads any alias. The next rotation runs then.
func TestAPersonIsFoundAcrossAWholeRotation(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		rotator, rotations, isArmed := s.open(), 0, false
		rotator.add("ana", "ben", "ana")
		rotate := func() {
			rotations++
			rotator.rotate(fmt.Sprint(rotations, ".key"))
		}
		reader := s.open(func(o lethe.Options) lethe.Options {
			o.FindMasterKey = func(location string) (masterkey.Source, error) {
				if isArmed {
					isArmed = false
					rotate()
				}
				return masterkey.Parse(location)
			}
			return o
		})
		for what, count := range map[string]func() int{
			"the person": func() int { return int(testkit.Must(reader.log.Person(s.ctx, who("ana")))(t).Events) },
			"a search":   func() int { return len(testkit.Must(reader.search("person:" + address("ana")))(t)) },
			"the export": func() (events int) {
				for event, err := range testkit.Must(reader.log.ExportPerson(s.ctx, who("ana")))(t).Events {
					testkit.Check(t, err)
					testkit.Equal(t, "an exported address", event.Actor.Email, address("ana"))
					events++
				}
				return events
			},
		} {
			rotate()
			isArmed = true
			testkit.Equal(t, "the events of "+what, count(), 2)
			testkit.Equal(t, "the rotation is yet to overtake "+what, isArmed, false)
		}
	})
}
