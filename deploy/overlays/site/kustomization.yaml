# High availability, and replicas of their own for the hosts of one site.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components:
  - ../../components/site
  - ../../components/high-availability
  - ../../settings
