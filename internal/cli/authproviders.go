package cli

import (
	// A kubeconfig with `auth-provider: oidc` works as it does for kubectl. The plugin needs no package
	// that is not linked already.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
)
