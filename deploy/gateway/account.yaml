apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway
rules:
  - {apiGroups: [rackwright.io], resources: [maintenancewindows], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [rackwright.io], resources: [maintenancepolicies], verbs: [get, list, watch]}
  - {apiGroups: [rackwright.io], resources: [maintenancepolicies/status], verbs: [update]}
  # For the labels that a MaintenanceSelector matches.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  # A Machine that is being removed counts against the budgets.
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [get, list, watch]}
  # A host may name any Secret of its own namespace. Cluster API keeps kubeconfigs in others.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # To learn which versions are installed, and to tell the removal of a CRD, which erases nothing, from a deletion.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gateway
rules:
  # Kubernetes cannot limit a create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rackwright-gateway], verbs: [get, update]}
  # A server-side apply does name what it creates.
  - {apiGroups: [""], resources: [secrets], resourceNames: [rackwright-webhook-tls], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gateway}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
# One role for each API group, which goes with it in ../components/without-*.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-metal3
rules:
  - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [get, list, watch, patch]}
  - {apiGroups: [metal3.io], resources: [baremetalhosts/status], verbs: [update]}
  - {apiGroups: [metal3.io], resources: [hardwaredata], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [metal3.io], resources: [dataimages], verbs: [list, watch, patch]}
  - {apiGroups: [metal3.io], resources: [bmceventsubscriptions], verbs: [get, list, watch, patch]}
  - {apiGroups: [metal3.io], resources: [preprovisioningimages], verbs: [list, watch, create, patch]}
  - {apiGroups: [metal3.io], resources: [dataimages/status, bmceventsubscriptions/status, preprovisioningimages/status], verbs: [update]}
  - {apiGroups: [metal3.io], resources: [hostfirmwaresettings, hostfirmwarecomponents], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [metal3.io], resources: [hostfirmwaresettings/status, hostfirmwarecomponents/status], verbs: [update]}
  - {apiGroups: [metal3.io], resources: [hostupdatepolicies], verbs: [get, list, watch, patch]}
  - {apiGroups: [metal3.io], resources: [firmwareschemas], verbs: [list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-metal3
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-metal3}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-repairman
rules:
  - {apiGroups: [repairman.k8s.io], resources: [maintenancerequests], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [repairman.k8s.io], resources: [maintenancelimits], verbs: [get, list, watch]}
  - {apiGroups: [repairman.k8s.io], resources: [maintenancelimits/status], verbs: [update]}
  - {apiGroups: [repairman.k8s.io], resources: [maintenanceselectors], verbs: [get, list, watch]}
  - {apiGroups: [repairman.k8s.io], resources: [maintenanceselectors/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-repairman
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-repairman}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-node-maintenances
rules:
  - {apiGroups: [maintenance.nvidia.com], resources: [nodemaintenances], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [maintenance.nvidia.com], resources: [nodemaintenances/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-node-maintenances
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-node-maintenances}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-sriov
rules:
  # For SR-IOV's pools, drains and OVS hardware offload.
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworkpoolconfigs, sriovnetworknodestates], verbs: [get, list, watch, patch]}
  - {apiGroups: [config.openshift.io], resources: [infrastructures], resourceNames: [cluster], verbs: [get]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [get, list, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-sriov
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-sriov}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-charts
rules:
  # It creates the SpecialResources that others depend on.
  - {apiGroups: [sro.openshift.io], resources: [specialresources], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [sro.openshift.io], resources: [specialresourcemodules, preflightvalidations], verbs: [get, list, watch]}
  - {apiGroups: [sro.openshift.io], resources: [specialresources/status, specialresourcemodules/status, preflightvalidations/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-charts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-charts}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-machines
rules:
  # Cluster API's provider for Azure Stack HCI. It makes virtual machines and load balancers, and deletes what a cluster leaves.
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [azurestackhciclusters], verbs: [get, list, watch, patch]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [azurestackhcimachines, loadbalancers], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [azurestackhcivirtualmachines, azurestackhciloadbalancers], verbs: [get, list, watch, create, patch, delete]}
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azurestackhciclusters/status, azurestackhcimachines/status, azurestackhcivirtualmachines/status, azurestackhciloadbalancers/status, loadbalancers/status]
    verbs: [update]
  # To register the conversion webhook.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - azurestackhciclusters.infrastructure.cluster.x-k8s.io
      - azurestackhciclustertemplates.infrastructure.cluster.x-k8s.io
      - azurestackhciloadbalancers.infrastructure.cluster.x-k8s.io
      - azurestackhcimachines.infrastructure.cluster.x-k8s.io
      - azurestackhcimachinetemplates.infrastructure.cluster.x-k8s.io
      - azurestackhcivirtualmachines.infrastructure.cluster.x-k8s.io
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-machines
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-machines}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackwright-gateway-rollouts
rules:
  - {apiGroups: [rackwright.io], resources: [rollouts], verbs: [get, list, watch, patch]}
  - {apiGroups: [rackwright.io], resources: [rollouts/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackwright-gateway-rollouts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackwright-gateway-rollouts}
subjects:
  - {kind: ServiceAccount, name: gateway}
