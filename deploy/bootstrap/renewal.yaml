# Renews the certificates that have a third of their life left. The parts reload them by themselves.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: renew-certificates
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 3
      # One that hangs would keep all later ones from starting.
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: bootstrap
          restartPolicy: Never
          containers:
            - name: rackwright
              image: rackwright
              args: [pki, bootstrap, --renew-only]
              resources:
                requests: {cpu: 10m, memory: 32Mi}
                limits: {memory: 128Mi}
