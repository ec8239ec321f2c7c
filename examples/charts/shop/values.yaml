image: localhost/shop:dev
args: [-version=v1]
# The image that the controller runs.
serinImage: localhost/serin:dev
# Serin's chart makes this role. It is a Role if that chart watches one namespace.
viewerRole: {kind: ClusterRole, name: serin-viewer}
provider: kubernetes
analysis:
  steps: [{weight: 25, duration: 30s}, {weight: 50, duration: 30s}]
