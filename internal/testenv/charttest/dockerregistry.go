package charttest

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/bcrypt"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
	"github.com/plumbline-gitops/plumbline/internal/trust"
)

// DockerRegistry is the docker-registry program. Its methods fail the test on error.
type DockerRegistry struct {
	// URL is oci:// and the address.
	URL string
	// CABundle is the PEM certificate of this server's own authority.
	CABundle []byte

	t       testing.TB
	options Options
	client  *auth.Client
}

const dockerRegistryConfig = `version: 0.1
log: {level: info, accesslog: {disabled: true}}
storage: {inmemory: {}}
auth: {htpasswd: {realm: charts, path: htpasswd}}
http: {addr: "127.0.0.1:0", secret: test, tls: {certificate: cert.pem, key: key.pem}}
`

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// NewDockerRegistry starts an empty registry on loopback, and stops it when the test ends.
// The options must have TLS and a password.
func NewDockerRegistry(t testing.TB, options Options) *DockerRegistry {
	t.Helper()
	program, err := programs.Registry.Path(t.Context())
	check(t, err)
	certificate := newCertificate(t, options)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte(options.Password), bcrypt.MinCost)
	check(t, err)
	r := &DockerRegistry{t: t, options: options, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})}

	command := exec.CommandContext(t.Context(), program, "serve", "config.yaml")
	command.Dir, command.Env = t.TempDir(), []string{"OTEL_TRACES_EXPORTER=none"}
	for name, data := range map[string][]byte{
		"config.yaml": []byte(dockerRegistryConfig),
		"htpasswd":    fmt.Appendf(nil, "%s:%s\n", options.Username, hash),
		"cert.pem":    r.CABundle,
		"key.pem":     pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		check(t, os.WriteFile(filepath.Join(command.Dir, name), data, 0o600))
	}
	host := startListener(t, command)

	config, err := trust.TLSConfig(r.CABundle, false)
	check(t, err)
	r.URL, r.client = "oci://"+host, &auth.Client{
		Client:     &http.Client{Transport: &http.Transport{TLSClientConfig: config}},
		Credential: auth.StaticCredential(host, auth.Credential{Username: options.Username, Password: options.Password}),
	}
	return r
}

// startListener returns the address that the registry's log gives. The command's context ends it.
func startListener(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	log, err := command.StderrPipe()
	check(t, err)
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return m[1]
		}
		said.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("docker-registry did not start:\n%s", said.String())
	return ""
}

// Push stores a chart in a folder with the real helm program.
func (r *DockerRegistry) Push(chart Chart, folder string) {
	r.t.Helper()
	helmPush(r.t, chart, r.URL+"/"+folder, r.options, r.CABundle)
}

func (r *DockerRegistry) repository(name string) *remote.Repository {
	r.t.Helper()
	repo, err := remote.NewRepository(strings.TrimPrefix(r.URL, "oci://") + "/" + name)
	check(r.t, err)
	repo.Client = r.client
	return repo
}

// Manifest returns what a tag names.
func (r *DockerRegistry) Manifest(name, tag string) ocispec.Descriptor {
	r.t.Helper()
	found, err := r.repository(name).Resolve(r.t.Context(), tag)
	check(r.t, err)
	return found
}

// Chart stores a chart without a tag, in a repository of any name.
func (r *DockerRegistry) Chart(name string, chart Chart) ocispec.Descriptor {
	r.t.Helper()
	return r.artifact(name, chartConfigType, chartLayerType, chart.Archive, chart.Name)
}

// Image stores a container image without a tag.
func (r *DockerRegistry) Image(name string) ocispec.Descriptor {
	r.t.Helper()
	image := r.artifact(name, ocispec.MediaTypeImageConfig, ocispec.MediaTypeImageLayer, make([]byte, 1024), "image")
	image.Platform = &ocispec.Platform{OS: "linux", Architecture: "amd64"}
	return image
}

func (r *DockerRegistry) artifact(name, configType, layerType string, layer []byte, title string) ocispec.Descriptor {
	r.t.Helper()
	upload := func(mediaType string, data []byte) ocispec.Descriptor {
		stored, err := oras.PushBytes(r.t.Context(), r.repository(name), mediaType, data)
		check(r.t, err)
		return stored
	}
	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: upload(configType, []byte("{}")), Layers: []ocispec.Descriptor{upload(layerType, layer)},
		Annotations: map[string]string{ocispec.AnnotationTitle: title},
	})
	check(r.t, err)
	return upload(ocispec.MediaTypeImageManifest, manifest)
}

// Index stores an index of manifests under a tag.
func (r *DockerRegistry) Index(name, tag string, manifests ...ocispec.Descriptor) ocispec.Descriptor {
	r.t.Helper()
	index, err := json.Marshal(ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: manifests})
	check(r.t, err)
	stored := content.NewDescriptorFromBytes(ocispec.MediaTypeImageIndex, index)
	check(r.t, r.repository(name).PushReference(r.t.Context(), stored, bytes.NewReader(index), tag))
	return stored
}
