apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [account.yaml, deployment.yaml, policy.yaml, services.yaml, volume.yaml]
labels:
  - pairs:
      app.kubernetes.io/name: network
    includeSelectors: true
