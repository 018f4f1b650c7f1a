# Switches off repairman.k8s.io.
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
                env: [{name: RACKWRIGHT_IGNORE_REPAIRMAN, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: '.*\.repairman\.k8s\.io'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-repairman}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
