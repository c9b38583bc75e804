// Package funchost speaks the Azure Functions custom handler protocol.
package funchost

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxEnvelope leaves room for Event Grid's 1 MB, which the host repeats in Metadata and may escape twice.
const maxEnvelope = 8 << 20

// Function serves one invocation. payload is what its trigger carried.
// An error fails the invocation, so that the trigger delivers it again.
type Function func(ctx context.Context, log *slog.Logger, payload []byte) error

// Logger returns a logger whose lines name the invocation. The host does not tie stdout to one.
func Logger(log *slog.Logger, function string, r *http.Request) *slog.Logger {
	return log.With("function", function, "invocation", r.Header.Get("X-Azure-Functions-Invocationid"))
}

// Handle serves a function with a trigger other than HTTP, for which the host sends an envelope.
func Handle(mux *http.ServeMux, log *slog.Logger, name string, function Function) {
	mux.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
		log := Logger(log, name, r)
		// Data has one member, named after the trigger's binding. Metadata is not read:
		// the host overwrites its keys with those of the message.
		var envelope struct{ Data map[string]json.RawMessage }
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxEnvelope)).Decode(&envelope); err != nil || len(envelope.Data) != 1 {
			log.Warn("malformed invocation dropped")
			reply(w, http.StatusOK)
			return
		}
		for _, data := range envelope.Data {
			if err := function(r.Context(), log, unwrap(data)); err != nil {
				log.Error("invocation failed", "error", err)
				reply(w, http.StatusInternalServerError)
				return
			}
		}
		reply(w, http.StatusOK)
	})
}

// reply always has a body. Without one, the host waits until functionTimeout.
func reply(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "{}\n") // a host that has gone away fails the invocation by itself
}

// unwrap undoes the host's encoding. A queue message arrives as a string within a string,
// although the documentation shows one layer, and an event arrives as it is.
func unwrap(data []byte) []byte {
	for range 2 {
		var inner string
		if json.Unmarshal(data, &inner) != nil {
			break
		}
		data = []byte(inner)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is no text is no JSON either
	return text
}
