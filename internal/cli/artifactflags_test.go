package cli

import (
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/hub"
)

func TestArtifactFlags(t *testing.T) {
	const url = "https://hub.example.com"
	for flags, want := range map[artifactFlags]struct{ address, says string }{
		{}:                                {},
		{url: url}:                        {address: ":8443"},
		{url: url, listen: "127.0.0.1:0"}: {address: "127.0.0.1:0"},
		{listen: ":8443"}:                 {says: "need --artifact-url"},
		{url: "http://hub.example.com"}:   {says: "--artifact-url must be https://"},
		{url: url, tlsDir: t.TempDir()}:   {says: "--artifact-tls-dir"},
	} {
		config := hub.Config{REST: &rest.Config{Host: "https://127.0.0.1"}}
		listeners, err := flags.setUp(&config)
		if (err != nil) != (want.says != "") || err != nil && !strings.Contains(err.Error(), want.says) {
			t.Errorf("%+v gives %v", flags, err)
		}
		if serves := want.address != ""; (config.Registry != nil) != serves || (len(listeners) > 0) != serves || serves && (listeners[0].Address != want.address || listeners[0].TLS == nil) {
			t.Errorf("%+v gives the listeners %+v", flags, listeners)
		}
	}
}
