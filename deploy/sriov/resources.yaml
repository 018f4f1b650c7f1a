# For the SR-IOV resources, and what is made of them. Pools and drains are in ../gateway/account.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-sriov
rules:
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworks, sriovibnetworks, ovsnetworks], verbs: [list, watch, patch]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodepolicies], verbs: [get, list, watch]}
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [list, watch, create, update, delete]}
  # For a node's drain annotation.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  # An attachment is made as soon as its namespace is.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  # To tell the removal of a CRD, which changes no NIC and no attachment, from a deletion.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - ovsnetworks.sriovnetwork.openshift.io
      - sriovibnetworks.sriovnetwork.openshift.io
      - sriovnetworknodepolicies.sriovnetwork.openshift.io
      - sriovnetworks.sriovnetwork.openshift.io
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-sriov
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-sriov}
subjects:
  - {kind: ServiceAccount, name: gateway, namespace: rackwright}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rackwright-sriov
  namespace: sriov-network-operator
rules:
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovoperatorconfigs], verbs: [get, list, watch]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodestates], verbs: [create, delete]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodestates/status], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [device-plugin-config], verbs: [patch]}
  # To restart a node's device plugin.
  - {apiGroups: [""], resources: [pods], verbs: [deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rackwright-sriov
  namespace: sriov-network-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rackwright-sriov}
subjects:
  - {kind: ServiceAccount, name: gateway, namespace: rackwright}
