apiVersion: apps/v1
kind: Deployment
metadata:
  name: maintenance
spec:
  # One process at a time may have the store open.
  replicas: 1
  strategy: {type: Recreate}
  template:
    spec:
      serviceAccountName: maintenance
      containers:
        - name: rackwright
          image: rackwright
          args:
            - serve
            - maintenance
            - --listen=0.0.0.0:7700
            - --in-cluster
            - --metrics-listen=0.0.0.0:9090
            - --data-dir=/var/lib/rackwright
            - --tls-dir=/etc/rackwright/tls
            - --store-key-file=/etc/rackwright/store-key/store.key
          env:
            - name: RACKWRIGHT_OWN_NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          envFrom:
            - configMapRef: {name: settings}
          ports:
            - {name: grpc, containerPort: 7700}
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
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/rackwright}
            - {name: tls, mountPath: /etc/rackwright/tls, readOnly: true}
            - {name: store-key, mountPath: /etc/rackwright/store-key, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: maintenance}
        - name: tls
          secret: {secretName: rackwright-tls-maintenance, defaultMode: 0440}
        - name: store-key
          secret: {secretName: rackwright-store-key, defaultMode: 0440}
