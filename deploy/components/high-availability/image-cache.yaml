# Each replica has a cache of its own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: image
spec:
  template:
    spec:
      volumes:
        - name: data
          ephemeral:
            volumeClaimTemplate:
              spec:
                resources:
                  requests: {storage: 60Gi}
