# The gateway fills this in. It may not create it, so once deleted it stays away.
# The name begins with the gateway's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: rackwright-metal3-admission
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-admission
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [rackwright-metal3-admission]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-admission
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-admission}
subjects:
  - {kind: ServiceAccount, name: gateway}
