apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      # Only preferred, or a cluster of two nodes could drain neither.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchExpressions: [{key: app.kubernetes.io/name, operator: Exists}]
          # One ReplicaSet's pods: those that an update replaces must not count.
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: rackwright
          env:
            - name: RACKWRIGHT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: rackwright-database, key: url}
            - name: RACKWRIGHT_REPLICA_HOST
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: RACKWRIGHT_WAIT_FOR_DATABASE, value: "true"}
          # A replica that waits for the database answers no probe. The kubelet delays the restart of
          # a container that keeps ending within ten minutes, which would prolong an outage.
          startupProbe: {periodSeconds: 2, failureThreshold: 450}
          livenessProbe: {periodSeconds: 10, failureThreshold: 90}
      volumes:
        # Scratch space. An emptyDir would stop every drain that may not delete local data.
        - name: data
          persistentVolumeClaim: null
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: {storage: 1Gi}
