// Package e2e tests the built app as separate processes, against Azurite and a real Kubernetes
// control plane. Resource Manager, the kubelets and the Functions host are simulated.
package e2e
