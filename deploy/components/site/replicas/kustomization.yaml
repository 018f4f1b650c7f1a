apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../../inventory, ../../../firmware]

nameSuffix: -east

labels:
  - pairs:
      rackwright.io/site: east
    includeSelectors: true

patches:
  # They share these with the other replicas.
  - target: {kind: NetworkPolicy|PersistentVolumeClaim|Service|ServiceAccount}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {kind: Deployment}
    patch: |
      - {op: remove, path: /spec/selector/matchExpressions}
      - {op: add, path: /spec/template/spec/nodeSelector, value: {rackwright.io/site: east}}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --site=east}
