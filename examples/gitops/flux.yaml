# Flux reads a Canary's Ready and Stalled conditions as they are, so `wait`
# needs no health check of its own. The timeout must cover a whole release.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps/shop
  prune: true
  wait: true
  timeout: 30m
  patches:
    # With `replicas` in Git, each sync would scale the idle target up again.
    - target: {kind: Deployment, name: shop}
      patch: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: shop}
        spec: {replicas: null}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: flux-system}
spec:
  interval: 10m
  timeout: 30m
  chart:
    spec:
      chart: ./charts/shop
      sourceRef: {kind: GitRepository, name: flux-system}
  driftDetection:
    mode: enabled
    ignore:
      - {paths: [/spec/replicas, /spec/paused], target: {kind: Deployment}}
