// Package access shows that a repository stays within its account, and that secrets stay out of all output.
package access

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
)

func TestAccess(t *testing.T) {
	cluster := stage.StartCluster(t)
	webhook := startWebhook(t, cluster)
	t.Run("alone", func(t *testing.T) {
		stage.Together(t, cluster, map[string]func(*stage.Stage){
			"an account bounds a repository": accountBounds,
			"a deleted default account":      deletedDefaultAccount,
			"a deleted account":              deletedAccount,
			"an account is required":         func(s *stage.Stage) { accountRequired(s) },
			"required in a pass and a diff":  accountRequiredByCommands,
			"values stay hidden":             func(s *stage.Stage) { valuesStayHidden(s, webhook) },
			"decrypted values stay hidden":   decryptedValuesStayHidden,
			"looked-up values stay hidden":   lookupsStayHidden,
			"copied values stay hidden":      func(s *stage.Stage) { copiesStayHidden(s, webhook) },
			"the default credential waits":   func(s *stage.Stage) { defaultCredentialWaits(s) },
			"credentials stay hidden":        credentialsStayHidden,
		})
	})
	// A hub would serve the GitRepos of the stories above too, so it starts after them.
	t.Run("under a hub", func(t *testing.T) {
		hub := startWatchedHub(t, cluster)
		stage.Together(t, cluster, map[string]func(*stage.Stage){
			"an account is required":       func(s *stage.Stage) { accountRequired(s, s.Join(hub.Hub)) },
			"the default credential waits": func(s *stage.Stage) { defaultCredentialWaits(s, s.Join(hub.Hub)) },
			"only the agent decrypts":      func(s *stage.Stage) { decryptsUnderAHub(s, s.Join(hub.Hub)) },
			"secrets stay hidden":          func(s *stage.Stage) { hubHidesSecrets(s, hub, webhook) },
		})
	})
}

// chart returns a bundle that is a chart with one template.
func chart(dir, fleetYAML, template string) stage.Files {
	return stage.Files{
		dir + "/fleet.yaml": fleetYAML + "\n", dir + "/Chart.yaml": "{apiVersion: v2, name: " + dir + ", version: 1.0.0}\n", dir + "/templates/all.yaml": template,
	}
}

// plain returns a bundle with one file of manifests.
func plain(dir, fleetYAML, manifests string) stage.Files {
	return stage.Files{dir + "/fleet.yaml": fleetYAML + "\n", dir + "/all.yaml": manifests}
}
