package scim

import (
	"net/http"
	"strings"

	"github.com/elimity-com/scim/schema"

	"github.com/lethe/lethe/internal/server/problem"
)

const corePrefix = "urn:ietf:params:scim:schemas:core:2.0:"

// described adds what every answer about the server itself has.
func (e *exchange) described(resourceType, path string, body object) object {
	body["schemas"], body["meta"] = []string{corePrefix + resourceType}, object{"resourceType": resourceType, "location": e.base + path}
	return body
}

// unfiltered refuses a filter, as RFC 7644 asks, so that no answer passes for a match.
func unfiltered(handler func(*exchange) error) func(*exchange) error {
	return func(e *exchange) error {
		parameters, err := e.parameters()
		if _, given := parameters["filter"]; given {
			return problem.New(http.StatusForbidden, "forbidden", "what the server says about itself cannot be filtered")
		} else if err != nil {
			return err
		}
		return handler(e)
	}
}

func serveConfig(e *exchange) error {
	no := object{"supported": false}
	return write(e.call, http.StatusOK, e.described("ServiceProviderConfig", "/ServiceProviderConfig", object{
		"patch": object{"supported": true}, "filter": object{"supported": true, "maxResults": maxCount},
		"bulk": object{"supported": false, "maxOperations": 0, "maxPayloadSize": 0}, "changePassword": no, "sort": no, "etag": no,
		"authenticationSchemes": []object{{
			"type": "oauthbearertoken", "name": "Bearer key", "primary": true, "description": "The key of an account with the role scim.",
		}},
	}))
}

func resourceTypes(e *exchange) []object {
	return []object{
		e.described("ResourceType", "/ResourceTypes/User", object{
			"id": "User", "name": "User", "endpoint": "/Users", "schema": userURN, "schemaExtensions": []object{{"schema": enterpriseURN, "required": false}},
		}),
		e.described("ResourceType", "/ResourceTypes/Group", object{"id": "Group", "name": "Group", "endpoint": "/Groups", "schema": groupURN}),
	}
}

func schemas(e *exchange) (all []object) {
	for _, s := range []schema.Schema{userSchema(), schema.ExtensionEnterpriseUser(), schema.CoreGroupSchema()} {
		all = append(all, e.described("Schema", "/Schemas/"+s.ID, s.ToMap()))
	}
	return all
}

// discover serves a list, and each of its items by id.
func discover(list func(*exchange) []object) func(*exchange) error {
	return unfiltered(func(e *exchange) error {
		all, id := list(e), e.PathValue("id")
		if id == "" {
			return e.answerList(selection{}, all, 1, len(all))
		}
		for _, item := range all {
			if strings.EqualFold(text(item["id"]), id) {
				return write(e.call, http.StatusOK, item)
			}
		}
		return problem.NotFound()
	})
}
