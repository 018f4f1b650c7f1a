apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollout
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rollout}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [dashboard, gateway]
