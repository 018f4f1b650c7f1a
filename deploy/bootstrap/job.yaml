# Creates whichever of the authority, the certificates and the store key is missing.
# The other pods wait for those Secrets.
apiVersion: batch/v1
kind: Job
metadata:
  name: bootstrap
spec:
  # A Job cannot be changed, so it makes way for that of the next apply.
  ttlSecondsAfterFinished: 30
  backoffLimit: 20
  template:
    spec:
      serviceAccountName: bootstrap
      restartPolicy: Never
      containers:
        - name: rackwright
          image: rackwright
          args: [pki, bootstrap]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
