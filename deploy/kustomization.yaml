# kubectl apply --server-side -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - crds # Leave this out where Metal3's CRDs are installed.
  - admission
  - bootstrap
  - chart
  - firmware
  - gateway
  - image
  - inventory
  - machine
  - maintenance
  - network
  - rollout
  - sriov

components:
  #- dnsmasq # For hosts that boot by PXE. See dnsmasq/settings.env.
  - common

transformers:
  - placement.yaml

# What deploy/Dockerfile builds. Name your own copy here.
images:
  - name: rackwright
    newName: rackwright
    newTag: 0.1.0

configMapGenerator:
  - name: settings
    envs: [settings.env]

# Node agents run from the same image.
replacements:
  - source:
      kind: Deployment
      name: gateway
      fieldPath: spec.template.spec.containers.0.image
    targets:
      - select: {kind: Deployment, name: gateway}
        fieldPaths:
          - spec.template.spec.containers.0.env.[name=RACKWRIGHT_NODE_AGENT_IMAGE].value
