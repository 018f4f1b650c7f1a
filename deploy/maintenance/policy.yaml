apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: maintenance
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: maintenance}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [chart, dashboard, firmware, gateway, inventory, machine, network, rollout]
