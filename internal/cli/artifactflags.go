package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/internal/daemon"
	"github.com/plumbline-gitops/plumbline/internal/hub"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
)

const defaultArtifactListen = ":8443"

// artifactFlags set up the listener for delivery through the hub.
type artifactFlags struct{ url, listen, tlsDir string }

func (f *artifactFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "artifact-url", "", "https URL at which agents reach --artifact-listen, for delivery through the hub (default: serve no artifacts)")
	flags.StringVar(&f.listen, "artifact-listen", "", "address that serves artifacts over TLS (default: "+defaultArtifactListen+" if there is an --artifact-url)")
	flags.StringVar(&f.tlsDir, "artifact-tls-dir", "", "folder with that listener's tls.crt, tls.key and, unless a public authority signed it, ca.crt (default: the hub is its own authority)")
}

// setUp gives a hub its registry, and returns the listener for that, if the flags ask for one.
func (f *artifactFlags) setUp(config *hub.Config) (_ []daemon.Listener, err error) {
	if *f == (artifactFlags{}) {
		return nil, nil
	}
	if f.url == "" {
		return nil, errors.New("--artifact-listen and --artifact-tls-dir need --artifact-url, which tells agents where the listener is")
	}
	config.Registry, err = registry.New(registry.Config{URL: f.url, TLSDir: f.tlsDir, REST: config.REST, Namespace: config.Namespace, Log: config.Log})
	if err != nil {
		return nil, err
	}
	return []daemon.Listener{{
		Address: cmp.Or(f.listen, defaultArtifactListen), Handler: config.Registry, TLS: config.Registry.TLSConfig(), Announcement: "serving artifacts",
	}}, nil
}
