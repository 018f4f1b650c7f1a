# An empty registry leaves only its slash.
apiVersion: builtin
kind: ImageTagTransformer
metadata:
  name: no-registry
imageTag: {name: /rackwright, newName: rackwright}
