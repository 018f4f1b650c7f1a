apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [account.yaml, job.yaml, renewal.yaml]
labels:
  - pairs:
      app.kubernetes.io/name: bootstrap
    includeTemplates: true
