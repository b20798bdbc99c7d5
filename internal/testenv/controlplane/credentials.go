package controlplane

import (
	"crypto/rand"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	accountKeyFile  = "service-accounts.key"
	tokensFile      = "tokens.csv"
)

// Kubeconfig returns the path of the kubeconfig file for Agent or Person.
func (c *ControlPlane) Kubeconfig(user string) string { return c.file(user + ".kubeconfig") }

// Config returns a new client configuration for Agent or Person, without a rate limit.
func (c *ControlPlane) Config(user string) *rest.Config {
	return &rest.Config{
		Host:            "https://" + loopback(c.ports.apiServer),
		BearerToken:     c.tokens[user],
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca},
		QPS:             -1,
	}
}

// WriteKubeconfig writes a kubeconfig file for any bearer token, such as a ServiceAccount's.
func (c *ControlPlane) WriteKubeconfig(path, token string) error {
	const name = "plumbline-local"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Config(Person).Host, CertificateAuthorityData: c.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

func (c *ControlPlane) writeCredentials() error {
	chain, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.ca = chain
	c.tokens = map[string]string{Agent: rand.Text(), Person: rand.Text()}
	var table []byte
	for user, token := range c.tokens {
		table = fmt.Appendf(table, "%s,%s,%s,system:masters\n", token, user, user)
		if err := c.WriteKubeconfig(c.Kubeconfig(user), token); err != nil {
			return err
		}
	}
	files := map[string][]byte{servingCertFile: chain, servingKeyFile: servingKey, accountKeyFile: accountKey, tokensFile: table}
	for name, content := range files {
		if err := os.WriteFile(c.file(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
