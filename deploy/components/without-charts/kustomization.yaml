# Switches off sro.openshift.io, and with it the only account that is bound to cluster-admin.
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
                env: [{name: RACKWRIGHT_IGNORE_CHARTS, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: '.*\.sro\.openshift\.io'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-charts}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {labelSelector: 'app.kubernetes.io/name in (chart)'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
