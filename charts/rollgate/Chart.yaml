apiVersion: v2
name: rollgate
description: A Kubernetes controller for safe rolling maintenance of bare-metal clusters
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
