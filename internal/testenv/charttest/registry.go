package charttest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

const (
	chartConfigType = "application/vnd.cncf.helm.config.v1+json"
	chartLayerType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// Registry is an OCI registry that holds its content in memory. Its methods fail the test on error.
type Registry struct {
	Server
	t       testing.TB
	options Options
	store   http.Handler
}

// NewRegistry starts an empty registry on loopback, and stops it when the test ends.
func NewRegistry(t testing.TB, options Options) *Registry {
	t.Helper()
	r := &Registry{t: t, options: options, store: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	certificate, token, realm := newCertificate(t, options), rand.Text(), ""
	if options.Bearer {
		realm = listen(t, certificate, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if !options.admits(request) {
				askForPassword(w)
				return
			}
			_, _ = fmt.Fprintf(w, `{"token": %q}`, token)
		}))
	}
	r.start(t, certificate, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case options.Bearer && request.Header.Get("Authorization") != "Bearer "+token:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="charts"`, realm))
			w.WriteHeader(http.StatusUnauthorized)
		case !options.Bearer && !options.admits(request):
			askForPassword(w)
		default:
			r.store.ServeHTTP(w, request)
		}
	}))
	r.URL = "oci://" + r.Host
	return r
}

// ChartURL returns the helm.repo for a chart that Publish or Push has stored.
func (r *Registry) ChartURL(name string) string { return r.URL + "/charts/" + name }

// Publish stores a chart as helm push would, under its version and any further tags, and returns
// the manifest's digest. It passes by the password, the counters and the faults.
func (r *Registry) Publish(chart Chart, tags ...string) string {
	r.t.Helper()
	send := func(method, path, mediaType string, data []byte) ocispec.Descriptor {
		request := httptest.NewRequestWithContext(r.t.Context(), method, "/v2/charts/"+chart.Name+path, bytes.NewReader(data))
		request.Header.Set("Content-Type", mediaType)
		answer := httptest.NewRecorder()
		r.store.ServeHTTP(answer, request)
		if answer.Code != http.StatusCreated {
			r.t.Fatalf("%s %s: %d %s", method, path, answer.Code, answer.Body)
		}
		return ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	}
	upload := func(mediaType string, data []byte) ocispec.Descriptor {
		return send(http.MethodPost, "/blobs/uploads/?digest="+digest.FromBytes(data).String(), mediaType, data)
	}
	config, err := json.Marshal(chart.metadata)
	check(r.t, err)
	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		Config:    upload(chartConfigType, config),
		Layers:    []ocispec.Descriptor{upload(chartLayerType, chart.Archive)},
	})
	check(r.t, err)
	for _, tag := range append([]string{strings.ReplaceAll(chart.Version, "+", "_")}, tags...) {
		send(http.MethodPut, "/manifests/"+tag, ocispec.MediaTypeImageManifest, manifest)
	}
	return digest.FromBytes(manifest).String()
}

// Push stores a chart with the real helm program, which gets a home folder of its own.
func (r *Registry) Push(chart Chart) {
	r.t.Helper()
	helmPush(r.t, chart, r.URL+"/charts", r.options, r.CABundle)
}

func helmPush(t testing.TB, chart Chart, url string, options Options, caBundle []byte) {
	t.Helper()
	helm, err := programs.Helm(t.Context())
	check(t, err)
	home := t.TempDir()
	archive, ca := filepath.Join(home, chart.FileName()), filepath.Join(home, "ca.pem")
	check(t, os.WriteFile(archive, chart.Archive, 0o600))
	check(t, os.WriteFile(ca, caBundle, 0o600))
	transport := "--plain-http"
	if options.TLS {
		transport = "--ca-file=" + ca
	}
	command := exec.CommandContext(t.Context(), helm.Path, "push", archive, url, transport,
		"--username="+options.Username, "--password="+options.Password)
	command.Env = []string{"HOME=" + home}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("helm push: %v\n%s", err, output)
	}
}
