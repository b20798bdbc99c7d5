apiVersion: v2
name: plumbline-hub
description: Rolls git repositories out over many clusters, and gathers their status
type: application
# A release replaces both versions with its tag.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, fleet, drift]
annotations:
  licenses: Apache-2.0
