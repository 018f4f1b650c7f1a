# Switches off maintenance.nvidia.com.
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
                env: [{name: RACKWRIGHT_IGNORE_NODE_MAINTENANCES, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: '.*\.maintenance\.nvidia\.com'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-node-maintenances}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
