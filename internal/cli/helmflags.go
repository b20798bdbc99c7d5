package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
)

// helmFlags say how remote charts are reached.
type helmFlags struct {
	username, passwordFile, sshKeyFile, caFile, urlRegex string
	plainHTTP                                            bool
}

func (h *helmFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&h.username, "helm-username", "", "user name for chart repositories and registries")
	flags.StringVar(&h.passwordFile, "helm-password-file", "", "file that holds that user's password")
	flags.StringVar(&h.sshKeyFile, "helm-ssh-key-file", "", "file that holds a private SSH key for charts in git")
	flags.StringVar(&h.urlRegex, "helm-repo-url-regex", "", "send those credentials only to URLs that start with a match (default: to none)")
	flags.StringVar(&h.caFile, "helm-ca-file", "", "file of further certificates to trust for charts, as PEM")
	flags.BoolVar(&h.plainHTTP, "helm-plain-http", false, "speak to OCI registries without TLS")
}

func (h *helmFlags) access() (chartsource.Access, error) {
	if _, err := regexp.Compile(h.urlRegex); err != nil {
		return chartsource.Access{}, fmt.Errorf("--helm-repo-url-regex: %w", err)
	}
	password, passwordErr := readIfSet("helm-password-file", h.passwordFile)
	key, keyErr := readIfSet("helm-ssh-key-file", h.sshKeyFile)
	ca, caErr := readIfSet("helm-ca-file", h.caFile)
	return chartsource.Access{URLRegex: h.urlRegex, Default: chartsource.Credentials{
		Username: h.username, Password: strings.TrimRight(string(password), "\r\n"), SSHKey: key, CABundle: ca, BasicHTTP: h.plainHTTP,
	}}, errors.Join(passwordErr, keyErr, caErr)
}
