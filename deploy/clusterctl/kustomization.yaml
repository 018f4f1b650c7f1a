# The parts that Cluster API needs, as a provider for clusterctl:
# kubectl kustomize deploy/clusterctl > infrastructure-components.yaml
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: rackwright

resources:
  - namespace.yaml
  - ../crds
  - ../bootstrap
  - ../gateway
  - ../isolation
  - ../machine
  - ../maintenance

components:
  - ../common

labels:
  - pairs:
      cluster.x-k8s.io/provider: infrastructure-azurestackhci

images:
  - name: rackwright
    newName: ${RACKWRIGHT_CONTAINER_IMAGE}

configMapGenerator:
  - name: settings
    literals: [RACKWRIGHT_LOG_FORMAT=json, RACKWRIGHT_IGNORE_ROLLOUTS=true]

patches:
  # clusterctl would own, move and delete the CRDs of the parts that it leaves out too.
  - target:
      kind: CustomResourceDefinition
      name: '.*\.(metal3\.io|repairman\.k8s\.io|nvidia\.com|openshift\.io|cncf\.io)|rollouts\.rackwright\.io'
    patch: |
      $patch: delete
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: any}
  - target: {kind: Deployment, name: machine}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: machine}
      spec:
        template:
          spec:
            containers:
              - name: rackwright
                env:
                  - name: RACKWRIGHT_MOC_HOST
                    value: ${AZURESTACKHCI_CLOUDAGENT_FQDN}
  # The contract fixes this name.
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/name, value: manager}
