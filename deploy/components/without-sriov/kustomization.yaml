# Switches off sriovnetwork.openshift.io.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {kind: Deployment, name: gateway}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: gateway}
      spec:
        template:
          spec:
            containers:
              - name: rackwright
                env: [{name: RACKWRIGHT_IGNORE_SRIOV, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: '.*\.(sriovnetwork\.openshift|k8s\.cni\.cncf)\.io'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-sriov|rackwright-sriov.*|sriov-network-operator}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {labelSelector: 'app.kubernetes.io/name in (network)'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {namespace: sriov-network-operator}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
