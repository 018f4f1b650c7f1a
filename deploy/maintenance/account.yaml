apiVersion: v1
kind: ServiceAccount
metadata:
  name: maintenance
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-maintenance
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [get, list, patch]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-maintenance
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-maintenance}
subjects:
  - {kind: ServiceAccount, name: maintenance}
