package gate

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
)

const gzipMagic = "\x1f\x8b"

// PackedBody is [Call.Body] for one that may be gzipped. Its bytes then say little of the
// memory that it will take, so few are unpacked at once: call leave when what came out has
// been reserved. Such a body is read first, so that a slow sender holds no place.
func (c *Call) PackedBody(r *http.Request, limit int64) (body io.Reader, leave func(), err error) {
	body, start := c.Body(r, limit), make([]byte, len(gzipMagic))
	n, err := io.ReadFull(body, start)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, nil, err
	}
	if body = io.MultiReader(bytes.NewReader(start[:n]), body); string(start) != gzipMagic {
		return body, func() {}, nil
	}
	packed, err := io.ReadAll(body)
	if err == nil {
		err = c.gate.awaitPlace(r.Context(), c.gate.lanes[unpack])
	}
	if err != nil {
		return nil, nil, err
	}
	return bytes.NewReader(packed), sync.OnceFunc(func() { c.gate.lanes[unpack].Release(1) }), nil
}
