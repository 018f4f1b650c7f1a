# rackwright crds > deploy/crds/generated.yaml
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [generated.yaml]
commonAnnotations:
  # Deleting a CRD deletes its objects, and a host that is deleted is erased.
  tilt.dev/down-policy: keep
