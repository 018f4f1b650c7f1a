# cert-manager issues and renews each role's certificate, in place of the built-in authority.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [authority.yaml, certificates.yaml]

patches:
  - target: {kind: Job, name: bootstrap}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --store-key-only}
  - target: {kind: CronJob, labelSelector: app.kubernetes.io/name=bootstrap}
    patch: "{$patch: delete, kind: Any, metadata: {name: any}}"
  - target: {kind: Certificate, name: rackwright-tls-.*}
    patch: |
      apiVersion: cert-manager.io/v1
      kind: Certificate
      metadata: {name: any}
      spec:
        issuerRef: {kind: Issuer, name: rackwright}
        duration: 2160h
        privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
