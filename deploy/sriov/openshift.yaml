# OpenShift admits the node agent's privileged pods only with this. Elsewhere it means nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rackwright-node-agent
  namespace: sriov-network-operator
rules:
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rackwright-node-agent
  namespace: sriov-network-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rackwright-node-agent}
subjects:
  - {kind: ServiceAccount, name: sriov-network-config-daemon, namespace: sriov-network-operator}
