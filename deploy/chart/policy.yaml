apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chart
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: chart}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [gateway, rollout]
