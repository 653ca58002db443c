package sqlstore

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Answer is the first answer to a request that may be repeated.
type Answer struct {
	Digest    []byte
	JSON      string
	CreatedAt int64
}

// Answer returns the answer to a request, or nil.
func (q Queries) Answer(ctx context.Context, log LogNumber, key model.OnceKey) (*Answer, error) {
	return q.first(ctx, func(a *Answer) []any { return []any{&a.Digest, &a.JSON, &a.CreatedAt} },
		`SELECT digest, answer, created_at FROM lethe_answers WHERE log = $1 AND request = $2`, int64(log), key.Key[:])
}

const insertAnswer = `INSERT INTO lethe_answers (log, request, digest, answer, created_at) VALUES ($1, $2, $3, $4, $5)`

// InsertAnswer fails the transaction if the request has an answer.
func (tx *Tx) InsertAnswer(ctx context.Context, log LogNumber, key model.OnceKey, answer string, now int64) error {
	return tx.exec(ctx, insertAnswer, int64(log), key.Key[:], key.Digest[:], answer, now)
}

// ReplaceAnswer changes the answer that a request has.
func (tx *Tx) ReplaceAnswer(ctx context.Context, log LogNumber, key model.OnceKey, answer string) error {
	return tx.exec(ctx, `UPDATE lethe_answers SET answer = $3 WHERE log = $1 AND request = $2`, int64(log), key.Key[:], answer)
}

// DeleteAnswer deletes a request's answer, unless a newer one has taken its place.
func (tx *Tx) DeleteAnswer(ctx context.Context, log LogNumber, key model.OnceKey, createdAt int64) error {
	return tx.exec(ctx, `DELETE FROM lethe_answers WHERE log = $1 AND request = $2 AND created_at = $3`, int64(log), key.Key[:], createdAt)
}
