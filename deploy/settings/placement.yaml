# Puts everything in the namespace rackwright, except what names its own, as sriov/ does.
apiVersion: builtin
kind: NamespaceTransformer
metadata:
  name: placement
  namespace: rackwright
unsetOnly: true
setRoleBindingSubjects: allServiceAccounts
fieldSpecs:
  - {path: metadata/namespace, create: true}
