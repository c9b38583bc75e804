package funchost

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEnvelopes(t *testing.T) {
	const message = `{"cluster":"prod"}`
	for _, c := range []struct {
		name, envelope, payload string
		status                  int
	}{
		{"two layers, as the host sends", `{"Data":{"message":"\"{\\\"cluster\\\":\\\"prod\\\"}\""},"Metadata":{"DequeueCount":"2"}}`, message, 200},
		{"one layer, as documented", `{"Data":{"message":"{\"cluster\":\"prod\"}"},"Metadata":{"DequeueCount":2}}`, message, 200},
		{"an object", `{"Data":{"event":{"cluster":"prod"}},"Metadata":{"sys":"overwritten"}}`, message, 200},
		{"a byte-order mark", `{"Data":{"message":"\ufeff{\"cluster\":\"prod\"}"}}`, message, 200},
		{"a failure", `{"Data":{"message":"fail"}}`, "fail", 500},
		{"no data", `{}`, "", 200},
		{"no JSON", `<html>`, "", 200},
	} {
		mux, got := http.NewServeMux(), ""
		Handle(mux, slog.New(slog.DiscardHandler), "step", func(_ context.Context, _ *slog.Logger, payload []byte) error {
			if got = string(payload); got == "fail" {
				return errors.New("failed")
			}
			return nil
		})
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/step", strings.NewReader(c.envelope)))
		if got != c.payload || answer.Code != c.status || answer.Body.String() != "{}\n" || answer.Header().Get("Content-Type") != "application/json" {
			t.Errorf("%s: payload %q, answer %d %q", c.name, got, answer.Code, answer.Body)
		}
	}
}
