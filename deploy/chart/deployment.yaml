apiVersion: apps/v1
kind: Deployment
metadata:
  name: chart
spec:
  # One process at a time may have the store open.
  replicas: 1
  strategy: {type: Recreate}
  template:
    spec:
      serviceAccountName: chart
      containers:
        - name: rackwright
          image: rackwright
          args:
            - serve
            - chart
            - --listen=0.0.0.0:7700
            - --maintenance-server=maintenance:7700
            - --in-cluster
            - --metrics-listen=0.0.0.0:9090
            - --data-dir=/var/lib/rackwright
            - --tls-dir=/etc/rackwright/tls
            - --store-key-file=/etc/rackwright/store-key/store.key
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
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/rackwright}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/rackwright/tls, readOnly: true}
            - {name: store-key, mountPath: /etc/rackwright/store-key, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: chart}
        # Charts are unpacked here for helm. An emptyDir would stop every drain that may not delete local data.
        - name: tmp
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: {storage: 2Gi}
        - name: tls
          secret: {secretName: rackwright-tls-chart, defaultMode: 0440}
        - name: store-key
          secret: {secretName: rackwright-store-key, defaultMode: 0440}
