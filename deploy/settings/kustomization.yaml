# What is your own in an installation. It comes last, so that it reaches what other components add.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

components: [../common, registry]

configMapGenerator:
  - name: settings
    envs: [settings.env]

# What deploy/Dockerfile builds, in RACKWRIGHT_IMAGE_REGISTRY or in none.
images:
  - name: (.*/)?rackwright
    newTag: 0.1.0

transformers: [images.yaml, placement.yaml]
