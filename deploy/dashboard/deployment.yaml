# kubectl -n rackwright port-forward deployment/dashboard 7709
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  # Sessions are in its memory.
  replicas: 1
  template:
    spec:
      serviceAccountName: dashboard
      containers:
        - name: rackwright
          image: rackwright
          args:
            - dashboard
            # Plain HTTP, so on the pod's loopback, where only a forwarded port leads.
            - --dashboard-listen=127.0.0.1:7709
            - --dashboard-token-dir=/etc/rackwright/tokens
            - --inventory-server=inventory:7700
            - --maintenance-server=maintenance:7700
            - --firmware-server=firmware:7700
            - --network-server=network:7700
            - --rollout-server=rollout:7700
            - --metrics-listen=0.0.0.0:9090
            # It writes nothing there.
            - --data-dir=/etc/rackwright/tokens
            - --tls-dir=/etc/rackwright/tls
          envFrom:
            - configMapRef: {name: settings}
          ports:
            - {name: http, containerPort: 7709}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 48Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: tls, mountPath: /etc/rackwright/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/rackwright/tokens, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: rackwright-tls-admin, defaultMode: 0440}
        - name: tokens
          secret: {secretName: rackwright-dashboard, defaultMode: 0440}
