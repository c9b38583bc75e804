package app_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"scaleroll/internal/app"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/host"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/store"
)

func TestDevelopmentStorageKeepsARealFleetInObserveMode(t *testing.T) {
	settings := map[string]string{
		"SCALEROLL_CONFIG":    "clusters:\n" + scenario.ClusterConfig("prod", "auto", scenario.Kubernetes, "", "workers"),
		"AzureWebJobsStorage": "UseDevelopmentStorage=true",
		"KUBECONFIG_PROD":     scenario.Kubeconfig(scenario.KubeServer, "token"),
	}
	handler := app.New(app.Options{
		Getenv: func(name string) string { return settings[name] }, Log: slog.New(slog.DiscardHandler),
		Store:     &store.Store{Table: &store.MemoryTable{}, Queue: &host.MemoryQueue{}},
		Transport: new(fault.Injector).Spawn(t.Context()).Transport(nil), // a network without hosts
	})
	for request, want := range map[*http.Request]string{
		httptest.NewRequest(http.MethodGet, "/api/v1/clusters/prod", nil):       "SCALEROLL_ALLOW_DEVELOPMENT_STORAGE",
		httptest.NewRequest(http.MethodPost, "/api/v1/clusters/prod/roll", nil): "observe mode",
	} {
		answer := httptest.NewRecorder()
		if handler.ServeHTTP(answer, request); !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%s: %s", request.URL, answer.Body)
		}
	}
}
