package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/agent"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

// joinFlags put an agent under a hub.
type joinFlags struct {
	url, ca, caFile, token, tokenFile string
	heartbeat, renew                  time.Duration
}

func (j *joinFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&j.url, "hub-url", "", "https URL of the hub's API server")
	flags.StringVar(&j.ca, "hub-ca", "", "that server's certificate authority, as PEM (default: the system's)")
	flags.StringVar(&j.caFile, "hub-ca-file", "", "file that holds it instead")
	flags.StringVar(&j.token, "hub-token", "", "join token from 'plumbline cluster add'; needed only until the agent has joined")
	flags.StringVar(&j.tokenFile, "hub-token-file", "", "file that holds it instead")
	flags.DurationVar(&j.heartbeat, "hub-heartbeat", agent.DefaultHeartbeat, "time between two signs of life; after three, the hub shows the cluster as offline")
	flags.DurationVar(&j.renew, "hub-renew-interval", agent.DefaultRenew, "longest time between two renewals of the agent's credentials")
}

// config returns nil without --hub-url.
func (j *joinFlags) config() (*agent.Hub, error) {
	if j.url == "" {
		if j.ca+j.caFile+j.token+j.tokenFile != "" {
			return nil, errors.New("a hub's token or certificate authority needs --hub-url")
		}
		return nil, nil
	}
	if u, err := url.Parse(j.url); err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("--hub-url must be an https URL without credentials")
	}
	if j.heartbeat < time.Second || j.heartbeat > 5*time.Minute || j.renew <= 0 {
		return nil, errors.New("--hub-heartbeat must be between 1s and 5m, and --hub-renew-interval positive")
	}
	ca, caErr := readIfSet("hub-ca-file", j.caFile)
	token, tokenErr := readIfSet("hub-token-file", j.tokenFile)
	if err := errors.Join(caErr, tokenErr); err != nil {
		return nil, err
	}
	config := &agent.Hub{
		URL: j.url, CA: []byte(cmp.Or(j.ca, string(ca))), JoinToken: strings.TrimSpace(cmp.Or(j.token, string(token))),
		Heartbeat: j.heartbeat, Renew: j.renew,
	}
	if len(config.CA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(config.CA) {
		return nil, errors.New("the hub's certificate authority holds no certificate in PEM")
	}
	if _, err := join.ParseToken(config.JoinToken); err != nil && config.JoinToken != "" {
		return nil, fmt.Errorf("the hub's token: %w", err)
	}
	return config, nil
}
