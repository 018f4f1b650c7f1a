# Nothing reaches a pod but what these and each part's policy.yaml allow.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [policies.yaml]
