package backup

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"

	"github.com/lethe/lethe/internal/seal"
)

const chunkSize = 64 << 10

// chunks is the STREAM construction. A chunk's nonce is its number and whether it is the
// last, so none can be changed, moved or cut off.
type chunks struct {
	aead   cipher.AEAD
	number uint64
}

func newChunks(key *seal.Key) chunks {
	block, _ := aes.NewCipher(key[:]) // fails only for another size
	aead, _ := cipher.NewGCM(block)
	return chunks{aead: aead}
}

func (c *chunks) nextNonce(last bool) []byte {
	nonce := make([]byte, c.aead.NonceSize())
	binary.BigEndian.PutUint64(nonce[3:], c.number)
	if c.number++; last {
		nonce[11] = 1
	}
	return nonce
}

type sealer struct {
	chunks
	out   io.Writer
	chunk []byte
}

func (s *sealer) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0; {
		if len(s.chunk) == chunkSize {
			if err := s.flush(false); err != nil {
				return 0, err
			}
		}
		fits := min(len(rest), chunkSize-len(s.chunk))
		s.chunk, rest = append(s.chunk, rest[:fits]...), rest[fits:]
	}
	return len(content), nil
}

func (s *sealer) flush(last bool) error {
	sealed := s.aead.Seal(s.chunk[:0], s.nextNonce(last), s.chunk, nil)
	s.chunk = sealed[:0]
	_, err := s.out.Write(sealed)
	return err
}

type opener struct {
	chunks
	in             *bufio.Reader
	buffer, unread []byte
	// err is io.EOF after the last chunk.
	err error
}

func (o *opener) Read(content []byte) (int, error) {
	for len(o.unread) == 0 {
		if o.err != nil {
			return 0, o.err
		}
		o.err = o.next()
	}
	n := copy(content, o.unread)
	o.unread = o.unread[n:]
	return n, nil
}

func (o *opener) next() error {
	n, err := io.ReadFull(o.in, o.buffer)
	if err == nil {
		_, err = o.in.Peek(1)
	}
	last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !last {
		return err
	}
	if o.unread, err = o.aead.Open(o.buffer[:0], o.nextNonce(last), o.buffer[:n], nil); err != nil {
		return ErrDamaged
	} else if last {
		return io.EOF
	}
	return nil
}
