package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errNoToken = errors.New("there is no token: set VAULT_TOKEN, or name a file with token-file")

func (s *source) token() (string, error) {
	text, err := s.tokenText()
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(text)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token's file or variable must hold one token and nothing else")
	}
	return token, nil
}

func (s *source) tokenText() (string, error) {
	if s.TokenFile != "" {
		return readToken(s.TokenFile)
	}
	if text := os.Getenv("VAULT_TOKEN"); text != "" {
		return text, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errNoToken
	}
	text, err := readToken(filepath.Join(home, ".vault-token"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errNoToken
	}
	return text, err
}

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		// The path is left out, since it may be a token that was given in its place.
		return "", fmt.Errorf("reading the token's file: %w", errors.Unwrap(err))
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return string(content), err
}
