apiVersion: apps/v1
kind: Deployment
metadata:
  name: inventory
spec:
  # One process at a time may have the store open.
  replicas: 1
  strategy: {type: Recreate}
  # A site's replicas have a Deployment of their own.
  selector:
    matchExpressions: [{key: rackwright.io/site, operator: DoesNotExist}]
  template:
    spec:
      serviceAccountName: inventory
      containers:
        - name: rackwright
          image: rackwright
          args:
            - serve
            - inventory
            - --listen=0.0.0.0:7700
            - --agent-listen=0.0.0.0:7702
            - --event-listen=0.0.0.0:7712
            - --image-server=image:7700
            - --maintenance-server=maintenance:7700
            - --metrics-listen=0.0.0.0:9090
            - --data-dir=/var/lib/rackwright
            - --tls-dir=/etc/rackwright/tls
            - --store-key-file=/etc/rackwright/store-key/store.key
          envFrom:
            - configMapRef: {name: settings}
          ports:
            - {name: grpc, containerPort: 7700}
            - {name: agents, containerPort: 7702}
            - {name: events, containerPort: 7712}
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
            requests: {cpu: 300m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/rackwright}
            - {name: tls, mountPath: /etc/rackwright/tls, readOnly: true}
            - {name: store-key, mountPath: /etc/rackwright/store-key, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: inventory}
        - name: tls
          secret: {secretName: rackwright-tls-inventory, defaultMode: 0440}
        - name: store-key
          secret: {secretName: rackwright-store-key, defaultMode: 0440}
