# An example: the hosts labelled rackwright.io/site=east get replicas of inventory and firmware of
# their own, on the nodes with that label. For each site, copy this folder and replace "east".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [replicas, budgets.yaml]
