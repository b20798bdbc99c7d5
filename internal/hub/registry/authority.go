package registry

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
)

// authoritySecret is shared by the replicas and shards in one namespace.
const authoritySecret = "plumbline-artifact-ca"

// The hub's certificates are valid at any time, so that an edge cluster's wrong clock stops no delivery.
// Trust in one ends when the grants name another. RFC 5280 gives the last date for "no expiration".
var (
	always  = time.Unix(0, 0)
	forever = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

// identity is a listener's certificate, and the authority that agents are told to expect.
type identity struct {
	certificate tls.Certificate
	caBundle    []byte
}

// authority signs the certificates of a hub that was given none.
type authority identity

func loadAuthority(ctx context.Context, secrets core.SecretInterface) (*authority, error) {
	secret, err := secrets.Get(ctx, authoritySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = createAuthority(ctx, secrets)
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || !pair.Leaf.IsCA {
		return nil, errors.New("it holds no authority's certificate and key; delete it, and a new one is made")
	}
	return &authority{certificate: pair, caBundle: encodeCertificate(pair.Leaf.Raw)}, nil
}

// createAuthority returns another replica's Secret if that came first.
func createAuthority(ctx context.Context, secrets core.SecretInterface) (*corev1.Secret, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Plumbline hub"}, NotBefore: always, NotAfter: forever,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	secret, err := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: authoritySecret}, Data: map[string][]byte{
		corev1.TLSCertKey:       encodeCertificate(certificate),
		corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return secrets.Get(ctx, authoritySecret, metav1.GetOptions{})
	}
	return secret, err
}

// issue makes a certificate for a name or an IP address. Its key never leaves the process.
func (a *authority) issue(host string) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Plumbline artifacts"}, NotBefore: always, NotAfter: forever,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate.Leaf, key.Public(), a.certificate.PrivateKey)
	if err != nil {
		return nil, err
	}
	return &identity{certificate: tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}, caBundle: a.caBundle}, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
