# The operator namespace, and the gateway's rights for SR-IOV. For another namespace, change its name
# in these files and set RACKWRIGHT_SRIOV_NAMESPACE in ../settings/settings.env.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, resources.yaml, deployer.yaml, openshift.yaml]
