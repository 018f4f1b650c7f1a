# Two replicas of each service, with their records in PostgreSQL.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [budgets.yaml, policies.yaml, services.yaml]

patches:
  - path: replica.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name in (chart, firmware, image, inventory, machine, maintenance, network, rollout)
  - path: image-cache.yaml
    target: {kind: Deployment, name: image}
  # Windows and rollouts wait for the gateway, so it is replaced as quickly as a service.
  - target: {kind: Deployment, name: gateway}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: RACKWRIGHT_LEASE_DURATION, value: 6s}
  # A volume that the cluster already has stays there, for `rackwright store move`.
  - target: {kind: PersistentVolumeClaim}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"

replacements:
  - source: {kind: Service, name: inventory-replicas, fieldPath: 'metadata.annotations.[rackwright.io/option]'}
    targets:
      - select: {kind: Deployment, labelSelector: 'app.kubernetes.io/name in (dashboard, firmware, gateway, rollout)'}
        fieldPaths: ['spec.template.spec.containers.0.args.[=--inventory-server]']
  - source: {kind: Service, name: firmware-replicas, fieldPath: 'metadata.annotations.[rackwright.io/option]'}
    targets:
      - select: {kind: Deployment, labelSelector: 'app.kubernetes.io/name in (dashboard, gateway, rollout)'}
        fieldPaths: ['spec.template.spec.containers.0.args.[=--firmware-server]']
