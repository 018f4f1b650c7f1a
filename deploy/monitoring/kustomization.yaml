# For clusters with the Prometheus Operator. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [pod-monitor.yaml, prometheus-rule.yaml]

configMapGenerator:
  - name: rackwright-grafana-dashboard
    namespace: rackwright
    files: [rackwright.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # By which Grafana's sidecar finds it.
      labels: {grafana_dashboard: "1"}
