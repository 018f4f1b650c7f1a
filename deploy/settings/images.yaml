# Node agents run from the gateway's image.
apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: node-agent-image
replacements:
  - source: {kind: Deployment, name: gateway, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment, name: gateway}
        fieldPaths:
          - spec.template.spec.containers.0.env.[name=RACKWRIGHT_NODE_AGENT_IMAGE].value
