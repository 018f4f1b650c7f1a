# Every part. An installation is this, any components, and then ../settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - ../crds # Where an old operator's CRDs are installed, leave this out and see docs/deploy.md.
  - ../admission
  - ../bootstrap
  - ../chart
  - ../dashboard
  - ../firmware
  - ../gateway
  - ../image
  - ../inventory
  - ../isolation
  - ../machine
  - ../maintenance
  - ../network
  - ../rollout
  - ../sriov
