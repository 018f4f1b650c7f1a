apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: firmware
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: firmware}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [dashboard, gateway, rollout]
