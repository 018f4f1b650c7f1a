apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstrap
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootstrap
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootstrap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootstrap}
subjects:
  - {kind: ServiceAccount, name: bootstrap}
