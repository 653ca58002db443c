package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/lethe/lethe"
)

// A shape is a kind of history.
type shape struct {
	name, about string
	// fewer divides the number of events, so that large ones fill no more disk.
	fewer int
	// logs is the most that the store has. All but the one that is timed get one event.
	logs int
	// change turns the usual event into one of this shape.
	change func(event *outline, number int, random *rand.Rand)
}

func allShapes() []shape {
	usual := func(*outline, int, *rand.Rand) {}
	return []shape{
		{"usual", "the events of the table", 1, 1, usual},
		{"people", "a new person in each event, up to a million", 1, 1, func(e *outline, number int, _ *rand.Rand) { e.actor = number % mostPeople }},
		{"logs", "10,000 logs in the store, or as many as the events", 1, manyLogs, usual},
		{"large", "events of 100 KB, and a 160th as many", 160, 1, func(e *outline, _ int, _ *rand.Rand) { e.bytes = 100_000 }},
		{"timeless", "ids without times", 1, 1, func(e *outline, _ int, _ *rand.Rand) { e.at = time.Time{} }},
		{"shuffled", "times in random order within each day", 1, 1, func(e *outline, _ int, random *rand.Rand) {
			e.at = e.at.Truncate(day).Add(nightGap + time.Duration(random.Int64N(int64(day-nightGap))))
		}},
		{"crowded", "events that name 100 people, and a 20th as many", 20, 1, func(e *outline, _ int, _ *rand.Rand) { e.others, e.bytes = 99, 7200 }},
	}
}

const (
	day = 24 * time.Hour
	// nightGap starts each day and has no events, so a prune can take whole days.
	nightGap   = time.Hour
	mostPeople = 1_000_000

	// Each of the rare people is the actor of rareEvents, at even distances. Only the
	// first one's events hold rareWord.
	rarePeople = 4
	rareEvents = 10
	rareWord   = "zeppelin"
)

func rareActor(number int) string { return actorID(mostPeople + number) }

func startOf(number int) time.Time { return firstEventAt.AddDate(0, 0, number) }

// A history is so many days of events, which are made as they are needed.
type history struct {
	shape
	days, daily int
}

// historyOf has about so many events, and enough for the rare people.
func historyOf(s shape, events, days int) history {
	return history{s, days, (max(events/s.fewer, 2*rarePeople*rareEvents) + days - 1) / days}
}

func (h history) events() int { return h.days * h.daily }

// eachOf gives a day's events, and the time at which each would be recorded. Days after the
// history's own have no rare people.
func (h history) eachOf(today int, visit func(event []byte, now time.Time) error) (err error) {
	random := rand.New(rand.NewPCG(5, uint64(today)))
	gap, distance := (day-nightGap-time.Second)/time.Duration(h.daily), max(h.events()/rareEvents, 1)
	var line []byte
	for i := 0; i < h.daily && err == nil; i++ {
		number, now := today*h.daily+i, startOf(today).Add(nightGap+time.Duration(i+1)*gap)
		event := outline{at: now, actor: pickActor(random), bytes: eventBytes}
		h.change(&event, number, random)
		if i == h.daily-1 && !event.at.IsZero() {
			event.at = now // so that the day's last minutes are never empty
		}
		if rare := number % distance; rare < rarePeople && number < rareEvents*distance && today < h.days {
			if event.actor = mostPeople + rare; rare == 0 {
				event.word = rareWord
			}
		}
		line = event.appendTo(line[:0], random)
		err = visit(line[:len(line)-1], now)
	}
	return err
}

// appendDay tells tick the time of each event.
func (h history) appendDay(ctx context.Context, log *lethe.Log, today int, tick func(time.Time)) error {
	return appendAll(ctx, log, bulkBatch/h.fewer, func(add func([]byte) error) error {
		return h.eachOf(today, func(event []byte, now time.Time) error {
			tick(now)
			return add(event)
		})
	})
}

// keepFrom makes all days before this one old, and puts them under a checkpoint.
func keepFrom(ctx context.Context, log *lethe.Log, first int) error {
	keep := time.Since(startOf(first).Add(nightGap / 2)).Truncate(time.Second)
	err := log.SetRetention(ctx, lethe.Retention{Keep: lethe.Period(keep)})
	if err == nil {
		_, err = log.Checkpoint(ctx)
	}
	return err
}
