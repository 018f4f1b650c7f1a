apiVersion: v1
kind: ServiceAccount
metadata:
  name: chart
---
# A chart may hold objects of any kind, roles and their bindings among them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-chart
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: chart}
