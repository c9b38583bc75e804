package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout"
)

var (
	clusterName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	subscription = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	resourceName = regexp.MustCompile(`^[\pL\pN_()-][\pL\pN_().-]{0,89}$`)
	settingName  = regexp.MustCompile(`^[\w.-]{1,128}$`)
)

var roles = []string{"bastion", "control-plane", "api-server", "node"}

func (r *reader) cluster(v value) Entry {
	keys := []string{"name", "mode", "subscription", "resourceGroup", "kubernetes", "discover", "scaleSets", "roles", "policy"}
	o := r.object(v, keys...)

	var entry Entry
	entry.Name = r.matching(o.required("name", "a name for the cluster"), clusterName, "up to 63 letters, digits, dots, dashes and underscores")
	entry.Mode = rollout.Mode(r.choice(o.required("mode", "observe, manual or auto"), "observe", "manual", "auto"))
	entry.Place = rollout.Place{
		Subscription:  r.matching(o.required("subscription", "the subscription's ID"), subscription, "the subscription's ID, as az account show gives it"),
		ResourceGroup: r.matching(o.required("resourceGroup", "the name of the scale sets' resource group"), resourceName, "the group's name, not its ID"),
		Kubernetes:    r.access(o.required("kubernetes", "a kubeconfig or a server")),
	}
	if discover := o.fields["discover"]; discover.given() {
		r.unbuilt(discover, "discovery by tag", "list the sets under scaleSets")
	}

	whole := r.policy(o.fields["policy"], rollout.DefaultPolicy())
	entry.MaxUnavailable = cmp.Or(whole.MaxUnavailable, rollout.Amount{Value: 1})
	whole.MaxUnavailable = rollout.Amount{}
	byRole := r.object(o.fields["roles"], roles...)
	for _, role := range roles {
		if v := byRole.fields[role]; v.given() {
			r.role(v, role)
		}
	}
	forNodes := r.lowerPolicy(r.object(byRole.fields["node"], "policy").fields["policy"], whole, entry.MaxUnavailable)

	sets := o.required("scaleSets", "a list of the scale sets to roll")
	for _, item := range r.list(sets) {
		set := r.object(item, "name", "role", "policy")
		name := r.matching(set.required("name", "the scale set's name"), resourceName, "the scale set's name, not its ID")
		if role := set.fields["role"]; role.given() {
			r.role(role, r.choice(role, roles...))
		}
		if name != "" {
			entry.Sets = append(entry.Sets, rollout.Set{
				ID:     fleet.SetID{Subscription: entry.Place.Subscription, ResourceGroup: entry.Place.ResourceGroup, Name: name},
				Policy: r.lowerPolicy(set.fields["policy"], forNodes, entry.MaxUnavailable),
			})
			entry.setLines = append(entry.setLines, item.node)
		}
	}
	if sets.given() && len(entry.Sets) == 0 {
		r.fail(sets, "lists no scale set; add one, such as {name: workers}")
	}
	return entry
}

func (r *reader) role(at value, role string) {
	if role != "node" {
		r.unbuilt(at, "the role "+role, "enrol only scale sets of worker nodes")
	}
}

// matching reads a text of some form, and returns nothing for any other.
func (r *reader) matching(v value, form *regexp.Regexp, what string) string {
	text := r.text(v)
	if v.given() && !form.MatchString(text) {
		r.fail(v, "%q will not do; give %s", text, what)
		return ""
	}
	return text
}

func (r *reader) access(v value) rollout.Access {
	if v.given() && v.node.Kind == yaml.ScalarNode && strings.EqualFold(v.node.Value, "none") {
		r.unbuilt(v, "kubernetes: none", "enrol only scale sets whose instances are Kubernetes nodes")
	}
	o := r.object(v, "kubeconfig", "kubeconfigSetting", "server", "ca", "entraScope")
	access := rollout.Access{
		Kubeconfig: r.path(o.fields["kubeconfig"]), KubeconfigSetting: r.text(o.fields["kubeconfigSetting"]),
		Server: r.text(o.fields["server"]), CA: r.text(o.fields["ca"]), EntraScope: r.text(o.fields["entraScope"]),
	}
	if !strings.Contains(access.CA, "-----BEGIN") {
		access.CA = r.path(o.fields["ca"])
	}

	// A kubeconfig that was pasted in place of its path or name must not be quoted back.
	switch server, err := url.Parse(access.Server); {
	case !v.given():
	case strings.ContainsAny(access.Kubeconfig, "\n{"):
		r.fail(o.fields["kubeconfig"], "must be a path; put the kubeconfig's text in a setting, and name that in kubeconfigSetting")
	case access.KubeconfigSetting != "" && !settingName.MatchString(access.KubeconfigSetting):
		r.fail(o.fields["kubeconfigSetting"], "must be the name of the setting that holds the kubeconfig, not its text")
	case access == rollout.Access{Kubeconfig: access.Kubeconfig} && access.Kubeconfig != "":
	case access == rollout.Access{KubeconfigSetting: access.KubeconfigSetting} && access.KubeconfigSetting != "":
	case access.Kubeconfig+access.KubeconfigSetting != "" || access.Server == "" || access.EntraScope == "":
		r.fail(v, "give exactly one of: kubeconfig; kubeconfigSetting; or server with entraScope and, for a private authority, ca")
	case err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil:
		r.fail(o.fields["server"], "must be an address such as https://api.example.com:6443")
	}
	if r.err == nil && v.given() && r.options.CheckAccess != nil {
		if err := r.options.CheckAccess(access); err != nil {
			r.fail(v, "%v", err)
		}
	}
	return access
}

func (r *reader) path(v value) string {
	path := r.text(v)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.options.Dir, path)
}
