apiVersion: v2
name: plumbline-agent
description: Deploys git repositories to this cluster, and reports drift
type: application
# A release replaces both versions with its tag.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, fleet, drift]
annotations:
  licenses: Apache-2.0
