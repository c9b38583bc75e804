package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"scaleroll/internal/sim/scenario"
)

func TestClusterDemoShowsEveryKindOfSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		err := demo(t.Context(), &out, scenario.Kops(demoSpeedup))
		time.Sleep(time.Hour)
		for _, want := range []string{"bastion/0  Reimaging", "cp-c/0  Done", "Surging", "The autoscaler removes", "after 13 reimages and 2 replacements"} {
			if err != nil || !strings.Contains(out.String(), want) {
				t.Fatalf("%v, or no %q in\n%s", err, want, &out)
			}
		}
	})
}

func TestDemoSucceedsOnlyIfTheLedgerAgrees(t *testing.T) {
	// With a larger budget than the ledger allows, the engine finishes and the verdict must not.
	for policy, want := range map[string]string{"": "", ", maxUnavailable: 3": "invariant 2"} {
		synctest.Test(t, func(t *testing.T) {
			spec := scenario.SixNodes(demoSpeedup)
			spec.Policy += policy
			var out strings.Builder
			err := demo(t.Context(), &out, spec)
			time.Sleep(time.Hour)
			if confirmed := strings.Contains(out.String(), "[######]  workers/5  Done\n\nThe simulator's ledger confirms it"); confirmed != (want == "") ||
				(err == nil) != confirmed || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("with %q: %v\n%s", policy, err, &out)
			}
		})
	}
}
