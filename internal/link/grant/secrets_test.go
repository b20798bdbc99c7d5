package grant

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/gitsource"
)

func TestGitHubAppKeysOfFleet(t *testing.T) {
	secretWith := func(key, value string) Secrets {
		data := map[string][]byte{"github_app_id": []byte("42\r\n"), "github_app_installation_id": []byte("\ufeff7"), "github_app_private_key": []byte("pem")}
		data[key] = []byte(value)
		return Secrets{Git: data}
	}
	git, _, err := secretWith("other", "").Credentials()
	if want := (gitsource.GitHubApp{ID: 42, InstallationID: 7, PrivateKey: "pem"}); err != nil || git.GitHubApp != want {
		t.Fatalf("got %v, %v, want %v", git.GitHubApp, err, want)
	}
	for key, value := range map[string]string{"github_app_id": "Iv1.marker", "github_app_installation_id": "", "github_app_private_key": ""} {
		if _, _, err := secretWith(key, value).Credentials(); err == nil || !strings.Contains(err.Error(), key) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s: got %v, want an error that names only the key", key, err)
		}
	}
}
