# Admission of BareMetalHosts and BMCEventSubscriptions. Leave this folder out to have none.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [webhooks.yaml]
