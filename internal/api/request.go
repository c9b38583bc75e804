package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"scaleroll/internal/rollout"
)

const (
	maxBody      = 64 << 10
	maxReason    = 500
	maxInstances = 100
)

// body holds the fields of a POST. All but reason belong to roll.
type body struct {
	Reason    string            `json:"reason"`
	ScaleSet  *string           `json:"scaleSet"`
	Instances []json.RawMessage `json:"instances"`
	Force     bool              `json:"force"`
	Urgent    bool              `json:"urgent"`
	CloudOnly bool              `json:"cloudOnly"`
}

// readRequest refuses whatever it does not understand. A limit that was dropped would roll more than was asked for.
func readRequest(r *http.Request, command rollout.Command) (rollout.Request, error) {
	req := rollout.Request{Command: command}
	for name := range r.URL.Query() {
		if !strings.EqualFold(name, "code") && !strings.EqualFold(name, "clientId") { // the host's
			return req, badRequest("%s takes no query parameters; put its fields in a JSON body", command)
		}
	}
	b, err := readBody(r)
	if err != nil {
		return req, err
	}

	if req.Instances, err = instanceNames(b.Instances); err != nil {
		return req, err
	}
	req.Force, req.CloudOnly = b.Force, b.CloudOnly
	switch {
	case b.Urgent:
		return req, badRequest("the field urgent is not available in this release; remove it")
	case command != rollout.Roll && (b.ScaleSet != nil || b.Instances != nil || b.Force || b.CloudOnly):
		return req, badRequest("%s is for the whole cluster, and takes only the field reason", command)
	case b.ScaleSet != nil && strings.TrimSpace(*b.ScaleSet) == "":
		return req, badRequest("scaleSet is empty; name one, or remove the field to roll them all")
	case b.ScaleSet != nil:
		req.ScaleSet = strings.TrimSpace(*b.ScaleSet)
	}
	if utf8.RuneCountInString(b.Reason) > maxReason {
		return req, badRequest("reason is longer than %d characters; shorten it", maxReason)
	}
	req.Reason = b.Reason
	return req, nil
}

// instanceNames takes an ID as a string or as a number.
func instanceNames(items []json.RawMessage) (names []string, _ error) {
	if items != nil && len(items) == 0 || len(items) > maxInstances {
		return nil, badRequest("instances must name from 1 to %d instances; remove the field to roll them all", maxInstances)
	}
	for _, item := range items {
		name := string(item)
		_ = json.Unmarshal(item, &name) // a number stays as it is written
		if name = strings.TrimSpace(name); !instanceName.MatchString(name) || string(item) == "null" {
			return nil, badRequest(`instances holds %.60s; give an ID such as "3", a set and an ID such as "workers/3", or a node's name`, item)
		}
		names = append(names, name)
	}
	return names, nil
}

var instanceName = regexp.MustCompile(`^([\w.()-]{1,90}/)?\w[\w.-]{0,252}$`)

func readBody(r *http.Request) (b body, err error) {
	text, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(nil, r.Body, maxBody), unicode.BOMOverride(transform.Nop)))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return b, problem{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the body is larger than %d KiB", maxBody>>10)}
	case err != nil:
		return b, badRequest("the body could not be read: %v", err)
	case len(bytes.TrimSpace(text)) == 0:
		return b, nil
	}

	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&b)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return b, badRequest("the field %s cannot be a %s; it takes a %s", wrong.Field, wrong.Value, jsonType(wrong.Field))
	} else if ok {
		return b, badRequest(`the body is a JSON %s; send an object such as {"reason": "weekly image"}, or no body`, wrong.Value)
	} else if err != nil {
		return b, badRequest(`%s; send a JSON object such as {"scaleSet": "workers", "reason": "weekly image"}, or no body`, strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return b, badRequest("the body goes on after its JSON object; remove the rest")
	}
	return b, refuseRepeats(text)
}

func jsonType(field string) string {
	switch strings.ToLower(field) {
	case "reason", "scaleset":
		return "string"
	case "instances":
		return "list"
	}
	return "boolean"
}

// refuseRepeats finds a field that a valid object has twice. encoding/json would keep the last in silence.
func refuseRepeats(object []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	seen := map[string]bool{}
	for _, err := decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		token, _ := decoder.Token()
		name := fmt.Sprint(token)
		if seen[strings.ToLower(name)] {
			return badRequest("the field %s is given twice; remove one", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}
