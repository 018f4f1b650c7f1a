# Switches off Rollouts. The rollout service also makes plans and timelines.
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
                env: [{name: RACKWRIGHT_IGNORE_ROLLOUTS, value: "true"}]
  - target: {kind: CustomResourceDefinition, name: 'rollouts\.rackwright\.io'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {name: rackwright-gateway-rollouts}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {labelSelector: 'app.kubernetes.io/name in (rollout)'}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
