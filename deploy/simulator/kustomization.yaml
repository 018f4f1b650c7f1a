# Simulated servers, for development. The Tiltfile deploys them; ../kustomization.yaml does not.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackwright
resources: [deployment.yaml, policy.yaml, services.yaml]
components: [../common]
labels:
  - pairs:
      app.kubernetes.io/name: simulator
    includeSelectors: true
