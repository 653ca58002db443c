package api

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // the reference page
	"encoding/base64"
	"encoding/json"
	"html/template"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

var (
	//go:embed reference.html
	referenceTemplate string
	//go:embed reference.css
	referenceStyle string
)

// publish serves the document, and a page made from it that loads nothing else.
func (a *API) publish(g *gate.Gate) error {
	document := a.huma.OpenAPI()
	var sections []section
	for _, r := range g.Routes() {
		if op := operationAt(document, r); op != nil {
			op.Responses["default"] = &huma.Response{
				Description: "A problem", Content: map[string]*huma.MediaType{problem.MediaType: {Schema: a.schemaOf[problem.Problem]()}},
			}
			if at := slices.IndexFunc(sections, func(s section) bool { return s.Title == op.Tags[0] }); at >= 0 {
				sections[at].Operations = append(sections[at].Operations, op)
			} else {
				sections = append(sections, section{op.Tags[0], []*huma.Operation{op}})
			}
		}
	}
	schemas := document.Components.Schemas.Map()
	maps.DeleteFunc(schemas, func(name string, _ *huma.Schema) bool { return name == "ErrorModel" || name == "ErrorDetail" })
	for _, schema := range schemas {
		for _, property := range schema.Properties {
			property.Nullable = property.Nullable && property.Type != huma.TypeArray
		}
	}
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	page, err := renderReference(document, sections)
	styleHash := sha256.Sum256([]byte(referenceStyle))
	policy := "default-src 'none'; frame-ancestors 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'"
	for path, file := range map[string]struct {
		mediaType string
		content   []byte
	}{"/openapi.json": {"application/json", text}, "/docs": {"text/html; charset=utf-8", page}} {
		g.Handle(gate.Route{Method: http.MethodGet, Path: path, Public: true}, func(call *gate.Call, _ *http.Request) error {
			call.Header().Set("Content-Type", file.mediaType)
			call.Header().Set("Content-Security-Policy", policy)
			_, err := call.Write(file.content)
			return err
		})
	}
	return err
}

// section is the operations of one tag.
type section struct {
	Title      string
	Operations []*huma.Operation
}

func operationAt(document *huma.OpenAPI, r gate.Route) *huma.Operation {
	item := document.Paths[r.Path]
	if item == nil {
		return nil
	}
	return map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
	}[r.Method]
}

func renderReference(document *huma.OpenAPI, sections []section) ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{
		"paragraphs": func(text string) []string { return strings.Split(text, "\n\n") },
		"base":       path.Base,
		"has":        slices.Contains[[]string],
	}).Parse(referenceTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = page.Execute(&text, struct {
		Info     *huma.Info
		Style    template.CSS
		Sections []section
		Schemas  map[string]*huma.Schema
	}{document.Info, template.CSS(referenceStyle), sections, document.Components.Schemas.Map()})
	return text.Bytes(), err
}
