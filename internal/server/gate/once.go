package gate

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/problem"
)

const maxIdempotencyKey = 255

// Once runs a write, or repeats the first answer if the caller has sent the idempotency
// key before. content writes what must be the same in a repeat.
//
// What is stored is keyed with the caller's bearer key, which the store does not have. So
// not even the master key can confirm a guess at a request that named an erased person.
func Once[Answer any](ctx context.Context, log *lethe.Log, key string, content func(io.Writer), write func(context.Context) (Answer, error)) (answer Answer, repeated bool, err error) {
	if key == "" {
		answer, err = write(ctx)
		return answer, false, err
	}
	if len(key) > maxIdempotencyKey {
		return answer, false, problem.Invalid("an Idempotency-Key is at most 255 bytes")
	}
	call := CallOf(ctx)
	mac := hmac.New(sha256.New, []byte(call.key))
	_, _ = fmt.Fprintf(mac, "lethe request v1\n%s\n", key)
	once := lethe.OnceKey{Key: [32]byte(mac.Sum(nil))}
	_, _ = fmt.Fprintln(mac, "content")
	content(mac)
	once.Digest = [32]byte(mac.Sum(nil))
	if answer, repeated, err = log.Once(ctx, once, write); repeated {
		call.Header().Set("Idempotent-Replayed", "true")
	}
	return answer, repeated, err
}
