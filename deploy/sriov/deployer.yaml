# For what SriovOperatorConfig deploys. The gateway may write only the objects named here. Those
# that it may only delete ran sriov-network-operator's own webhook.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rackwright-sriov-deployer
  namespace: sriov-network-operator
rules:
  - {apiGroups: [""], resources: [configmaps, serviceaccounts, services], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [list, watch]}
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [sriov-network-config-daemon, sriov-device-plugin, network-resources-injector, sriov-network-metrics-exporter]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [sriov-network-config-daemon, sriov-device-plugin, network-resources-injector-sa, metrics-exporter-sa]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rackwright-ca, nri-control-switches]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [rackwright-injector-tls, rackwright-exporter-tls]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [network-resources-injector-service, sriov-network-metrics-exporter-service]
    verbs: [create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [sriov-plugin, sriov-device-plugin, metrics-exporter-role, metrics-exporter-rb]
    verbs: [create, patch, delete]
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [operator-webhook], verbs: [delete]}
  - {apiGroups: [""], resources: [services, serviceaccounts], resourceNames: [operator-webhook-service, operator-webhook-sa], verbs: [delete]}
  # It can grant only what it has. This is for the device plugin and the exporter.
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rackwright-sriov-deployer
  namespace: sriov-network-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rackwright-sriov-deployer}
subjects:
  - {kind: ServiceAccount, name: gateway, namespace: rackwright}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-sriov-deployer
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [list, watch]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [network-resources-injector, network-resources-injector-role-binding, sriov-metrics-kube-rbac-role, sriov-metrics-kube-rbac-rolebinding]
    verbs: [create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [network-resources-injector-config, sriov-operator-webhook-config]
    verbs: [get, create, patch, delete]
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], resourceNames: [operator-webhook, operator-webhook-role-binding], verbs: [delete]}
  # It can grant only what it has. These are for the injector and the exporter.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nri-control-switches], verbs: [get]}
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-sriov-deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-sriov-deployer}
subjects:
  - {kind: ServiceAccount, name: gateway, namespace: rackwright}
