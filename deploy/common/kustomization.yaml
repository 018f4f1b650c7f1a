# What holds for every workload, so that a new part cannot forget it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

labels:
  - pairs:
      app.kubernetes.io/part-of: rackwright
    includeTemplates: true

patches:
  - path: pod.yaml
    target:
      kind: Deployment|Job
  - path: scheduled-pod.yaml
    target:
      kind: CronJob
