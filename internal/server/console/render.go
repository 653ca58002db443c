package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/server/problem"
)

//go:embed pages assets
var files embed.FS

// pages are parsed when the first is asked for, so that no other command waits for that.
var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": display.Escape, "lines": display.EscapeLines, "short": short, "sentence": sentence, "join": strings.Join,
		"number": display.Number, "count": display.Count[int64], "items": display.Count[int],
		"stamp": func(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) },
		"utc":   func(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") },
		"link":  withParameters, "version": assetVersion,
		"titled": func(v *visit, title string) screen[string] { return screen[string]{v, title} },
	}).ParseFS(files, "pages/*.html"))
})

// assetVersion is in each asset's URL, so that a browser may keep it for good.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // what is embedded cannot fail
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func sendAsset(v *visit) error {
	name := "assets/" + v.request.PathValue("name")
	content, err := files.ReadFile(name)
	if err != nil {
		return problem.NotFound()
	}
	if v.Field("v") == assetVersion() {
		v.call.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(v.call, v.request, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// screen is what a template is given.
type screen[Page any] struct {
	V    *visit
	Page Page
}

func (v *visit) render[Page any](name string, page Page) error {
	return v.renderAs(http.StatusOK, name, page)
}

func (v *visit) renderAs[Page any](status int, name string, page Page) error {
	var text bytes.Buffer
	if err := pages().ExecuteTemplate(&text, name, screen[Page]{v, page}); err != nil {
		return problem.Internal(err)
	}
	v.call.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.call.WriteHeader(status)
	_, err := text.WriteTo(v.call)
	return err
}

// replacePage answers a form with a page that has no URL, because it must not be asked for again.
func (v *visit) replacePage[Page any](name string, page Page) error {
	v.call.Header().Set("HX-Retarget", "main")
	return v.render(name, page)
}

// show renders the answer to one request to the API.
func (v *visit) show[Answer any](name, route string, body any) error {
	answer, err := v.ask[Answer](route, body)
	if err != nil {
		return err
	}
	return v.render(name, answer)
}

const shortRunes = 120

// short is text for a table's cell, with what cannot be seen written as escapes.
func short(text string) string {
	runes := 0
	for at := range text {
		if runes++; runes > shortRunes {
			return display.Escape(text[:at]) + "…"
		}
	}
	return display.Escape(text)
}

// sentence dresses a message of the API for a page.
func sentence(message string) string {
	message = strings.TrimPrefix(message, "body.")
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return display.Escape(string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + ".")
}
