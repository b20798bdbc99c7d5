package registry

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const (
	// rereadAfter is how long the files of a certificate are taken to be unchanged.
	rereadAfter = 10 * time.Second
	// maxCABundle is small because each grant carries a copy.
	maxCABundle = 16 << 10
)

// tlsFolder is a mounted TLS Secret, which a renewal changes while the hub runs.
type tlsFolder struct {
	dir, host string
	log       *slog.Logger

	mu   sync.Mutex
	last *identity
	read time.Time
}

func openTLSFolder(dir, host string, log *slog.Logger) (*tlsFolder, error) {
	first, err := readIdentity(dir, host)
	if err != nil {
		return nil, err
	}
	return &tlsFolder{dir: dir, host: host, log: log, last: first, read: time.Now()}, nil
}

// current keeps the last good certificate while the files are of no use.
func (f *tlsFolder) current() *identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < rereadAfter {
		return f.last
	}
	f.read = time.Now()
	if next, err := readIdentity(f.dir, f.host); err != nil {
		f.log.Error("cannot use --artifact-tls-dir; the certificate from before is still served", "error", err)
	} else {
		f.last = next
	}
	return f.last
}

func readIdentity(dir, host string) (*identity, error) {
	certificate, certificateErr := readText(dir, corev1.TLSCertKey)
	key, keyErr := readText(dir, corev1.TLSPrivateKeyKey)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("tls.crt and tls.key: %w", err)
	}
	if err := pair.Leaf.VerifyHostname(host); err != nil {
		return nil, fmt.Errorf("tls.crt is not for the host of --artifact-url: %w", err)
	}
	authorities, err := readText(dir, corev1.ServiceAccountRootCAKey)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	caBundle, err := onlyCertificates(authorities)
	if err != nil {
		return nil, fmt.Errorf("ca.crt: %w", err)
	}
	return &identity{certificate: pair, caBundle: caBundle}, nil
}

func readText(dir, name string) ([]byte, error) {
	saved, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	return yamlfile.Text(name, saved)
}

// onlyCertificates drops all else from a PEM file. Agents get the result, and a key may have been saved beside them.
func onlyCertificates(text []byte) (bundle []byte, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle = append(bundle, encodeCertificate(block.Bytes)...)
		}
	}
	switch {
	case len(text) > 0 && len(bundle) == 0:
		return nil, errors.New("it holds no certificate; give it in PEM form")
	case len(bundle) > maxCABundle:
		return nil, fmt.Errorf("it is larger than %d KiB; keep only the authority that signed tls.crt", maxCABundle>>10)
	}
	return bundle, nil
}
