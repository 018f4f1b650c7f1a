apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  # One leads, and the other stands by. Both answer admission webhooks.
  replicas: 2
  template:
    spec:
      serviceAccountName: gateway
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gateway}
      containers:
        - name: rackwright
          image: rackwright
          args:
            - gateway
            - --inventory-server=inventory:7700
            - --image-server=image:7700
            - --maintenance-server=maintenance:7700
            - --firmware-server=firmware:7700
            - --network-server=network:7700
            - --chart-server=chart:7700
            - --machine-server=machine:7700
            - --rollout-server=rollout:7700
            - --webhook-listen=0.0.0.0:9443
            - --webhook-service=gateway
            - --metrics-listen=0.0.0.0:9090
            - --tls-dir=/etc/rackwright/tls
          env:
            - {name: RACKWRIGHT_NODE_AGENT_IMAGE, value: rackwright}
          envFrom:
            - configMapRef: {name: settings}
          ports:
            - {name: webhook, containerPort: 9443}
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
            requests: {cpu: 150m, memory: 96Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/rackwright/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: rackwright-tls-gateway, defaultMode: 0440}
