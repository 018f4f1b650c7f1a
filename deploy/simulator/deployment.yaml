apiVersion: apps/v1
kind: Deployment
metadata:
  name: simulator
spec:
  replicas: 1
  strategy: {type: Recreate}
  template:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: rackwright
          image: rackwright
          args:
            - sim
            - --hosts=3
            - --listen=0.0.0.0:8000
            - --manifests=/tmp/hosts.yaml
          ports:
            - {name: redfish, containerPort: 8000}
          readinessProbe:
            exec:
              command: [test, -s, /tmp/hosts.yaml]
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
