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
  # Renewal. The store key is not among them.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [update]
    resourceNames:
      - rackwright-ca
      - rackwright-tls-admin
      - rackwright-tls-viewer
      - rackwright-tls-gateway
      - rackwright-tls-inventory
      - rackwright-tls-image
      - rackwright-tls-maintenance
      - rackwright-tls-firmware
      - rackwright-tls-network
      - rackwright-tls-chart
      - rackwright-tls-machine
      - rackwright-tls-rollout
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootstrap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootstrap}
subjects:
  - {kind: ServiceAccount, name: bootstrap}
