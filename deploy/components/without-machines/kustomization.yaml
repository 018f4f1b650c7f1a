# Switches off Cluster API's provider for Azure Stack HCI.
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
                env: [{name: RACKWRIGHT_IGNORE_MACHINES, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: '.*\.infrastructure\.cluster\.x-k8s\.io'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-machines}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {labelSelector: 'app.kubernetes.io/name in (machine)'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
