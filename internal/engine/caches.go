package engine

import (
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
)

// caches are shared by a store's logs, so that their size does not grow with the
// number of logs. A binding stays only until its person is among the known.
type caches struct {
	keys     *lru.Cache[subjectKey, record.KeyState]
	bindings *lru.Cache[bindingKey, *binding]
	known    knownPeople
	// strangers counts the look-ups of aliases in a row that found nobody.
	strangers atomic.Int64
	tails     *lru.Cache[*scope, *tail]
	// A segment never changes, and is known by its manifest's hash.
	manifests *lru.Cache[segment.Anchor, *segment.Manifest]
	indexes   *lru.Cache[segment.Anchor, *index.Block]
	lines     *lru.Cache[segment.Anchor, []string]
}

type subjectKey struct {
	scope   *scope
	subject string
}

type bindingKey struct {
	scope *scope
	alias model.Alias
	// subject is what the alias points to, or empty for the alias's own subject.
	subject string
}

func newCaches() *caches {
	return &caches{
		keys:      newCache[subjectKey, record.KeyState](1 << 15),
		bindings:  newCache[bindingKey, *binding](1 << 16),
		tails:     newCache[*scope, *tail](64),
		manifests: newCache[segment.Anchor, *segment.Manifest](1024),
		indexes:   newCache[segment.Anchor, *index.Block](32),
		lines:     newCache[segment.Anchor, []string](1),
	}
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only for a size below one
	return cache
}

// cached returns a cache's value, which it loads on a miss.
func cached[K comparable, V any](cache *lru.Cache[K, V], key K, load func() (V, error)) (V, error) {
	if value, ok := cache.Get(key); ok {
		return value, nil
	}
	value, err := load()
	if err == nil {
		cache.Add(key, value)
	}
	return value, err
}

// forget drops a log's keys and aliases. Those of an ended scope are never used
// again; this keeps an erased person from lingering in memory.
func (c *caches) forget(log *Log) {
	c.known.forget(log.number)
	for _, key := range c.keys.Keys() {
		if key.scope.log == log {
			c.keys.Remove(key)
		}
	}
	for _, key := range c.bindings.Keys() {
		if key.scope.log == log {
			c.bindings.Remove(key)
		}
	}
}
