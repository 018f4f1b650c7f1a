# kubectl apply --server-side -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackwright

resources:
  - namespace.yaml
  - crds # Leave this out where Metal3's CRDs are installed.
  - bootstrap
  - firmware
  - gateway
  - image
  - inventory
  - maintenance

components:
  - common

# What deploy/Dockerfile builds. Name your own copy here.
images:
  - name: rackwright
    newName: rackwright
    newTag: 0.1.0

configMapGenerator:
  - name: settings
    envs: [settings.env]
