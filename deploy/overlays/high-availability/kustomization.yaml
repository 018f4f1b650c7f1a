# Needs the Secret rackwright-database, with PostgreSQL's URL under the key url.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components:
  - ../../components/high-availability
  - ../../settings
