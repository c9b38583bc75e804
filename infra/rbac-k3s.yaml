# For k3s and RKE2 only, beside rbac.yaml. A wiped machine has a new node password, so the old one's
# secret has to go. RBAC cannot limit this to those secrets by name. It gives no right to read any.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scaleroll-node-passwords
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scaleroll-node-passwords
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scaleroll-node-passwords}
subjects: [{kind: ServiceAccount, name: scaleroll, namespace: kube-system}]
