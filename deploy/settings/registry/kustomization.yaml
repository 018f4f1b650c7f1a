# Puts RACKWRIGHT_IMAGE_REGISTRY before the name of our image. The gateway reads it for the others.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

replacements:
  - source: {kind: ConfigMap, name: settings, fieldPath: data.RACKWRIGHT_IMAGE_REGISTRY}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.image]
        options: {delimiter: /, index: -1}
      - select: {kind: DaemonSet}
        fieldPaths: [spec.template.spec.containers.0.image]
        options: {delimiter: /, index: -1}
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.image]
        options: {delimiter: /, index: -1}
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.containers.0.image]
        options: {delimiter: /, index: -1}

transformers: [none.yaml]
