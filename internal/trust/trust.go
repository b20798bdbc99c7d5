// Package trust says which certificates a git or chart server may present.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// TLSConfig trusts the system's authorities and those in caBundle, which is PEM. With insecure it verifies nothing.
func TLSConfig(caBundle []byte, insecure bool) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: insecure}
	if len(caBundle) == 0 {
		return config, nil
	}
	var err error
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	if !config.RootCAs.AppendCertsFromPEM(caBundle) {
		return nil, errors.New("the CA bundle holds no certificate; give it in PEM form")
	}
	return config, nil
}
