# Switches off metal3.io, and with it Rollouts, which select its hosts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

components: [../without-rollouts]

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
                env: [{name: RACKWRIGHT_IGNORE_HOSTS, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: '.*\.metal3\.io'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-metal3|rackwright-admission|rackwright-metal3-admission}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {labelSelector: 'app.kubernetes.io/name in (firmware, image, inventory)'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
