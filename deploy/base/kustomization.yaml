# Every part. An installation is this, any components, and then ../settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - ../crds # Leave this out where Metal3's CRDs are installed.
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
