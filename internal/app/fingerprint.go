package app

import (
	"fmt"
	"strings"

	"scaleroll/internal/callout"
	"scaleroll/internal/policy"
	"scaleroll/internal/target"
)

// unsetFields removes the fields that older releases lack from a printed configuration, wherever they are unset.
// Two releases that run side by side during a deployment then agree on every configuration that both can read.
var unsetFields = strings.NewReplacer(
	" Rest:0s", "",
	fmt.Sprintf(" Health:%+v", callout.Health{}), "",
	fmt.Sprintf(" TLS:%+v", callout.TLS{}), "",
	" LeaveCrashing:false", "",
	" WaitIfUntested:false", "",
	" HoldOnly:false", "",
	" MaxParallelScaleSets:0", "",
	// Listing every notice that an older release has was the same to it as listing none.
	" Notices:[started canaryPassed blocked awaitingApproval halted rolledBack finished]", " Notices:[]",
	" Labels:map[] Store:", " Store:",
)

// fingerprint returns a digest that changes with the cluster's configuration.
func fingerprint(cluster policy.Cluster) string {
	cluster.Labels = nil // They matter only through the leaders that they lead to.
	return target.Digest(unsetFields.Replace(fmt.Sprintf("%+v", cluster)))
}
