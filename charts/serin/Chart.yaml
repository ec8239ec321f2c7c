apiVersion: v2
name: serin
description: Canary releases for Kubernetes
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
