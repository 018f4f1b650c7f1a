apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rackwright
  namespace: rackwright
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: rackwright}
  podMetricsEndpoints:
    - port: metrics
      # The label namespace of a host's series is the host's, not the pod's.
      honorLabels: true
      relabelings:
        - {targetLabel: job, replacement: rackwright}
        - {targetLabel: part, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]}
        - {targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
