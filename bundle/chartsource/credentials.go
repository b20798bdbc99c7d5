package chartsource

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline-gitops/plumbline/gitsource"
)

// Credentials open a chart source. Username, Password and SSHKey go only where Access.URLRegex
// allows, appear in no error and are not written to disk. The other fields apply to every URL.
type Credentials struct {
	Username, Password           string
	CABundle, SSHKey, KnownHosts []byte
	// BasicHTTP speaks to OCI registries without TLS.
	InsecureSkipVerify, BasicHTTP bool
}

func (c Credentials) hasPassword() bool { return c.Username != "" || c.Password != "" }

// Access is what a GitRepo says about reaching its charts.
type Access struct {
	// Default serves the bundles that ByPath does not.
	Default Credentials
	// ByPath is keyed by a bundle's folder or a glob. The exact folder wins, then the first glob
	// in sorted order.
	ByPath map[string]Credentials
	// URLRegex is helmRepoURLRegex. When it is empty, credentials go nowhere.
	URLRegex string
	// CABundle is the GitRepo's own. It is trusted everywhere, beside the system's.
	CABundle              []byte
	InsecureSkipTLSVerify bool
	// Repo is the GitRepo's own URL and credentials. They also serve a kustomize base on its host.
	Repo gitsource.Remote
	// AllowLocal permits git::file:// charts. Set it only for a repository that is itself local.
	AllowLocal bool
	// Recheck asks the server even for an exact version that is in the cache, which may have been published again.
	Recheck bool
}

func (a Access) credentialsFor(dir string) Credentials {
	c := a.choose(cleanPath(dir))
	if len(c.KnownHosts) == 0 {
		c.KnownHosts = a.Default.KnownHosts
	}
	c.CABundle = bytes.TrimSpace(slices.Concat(c.CABundle, []byte("\n"), a.CABundle))
	c.InsecureSkipVerify = c.InsecureSkipVerify || a.InsecureSkipTLSVerify
	return c
}

func (a Access) choose(dir string) Credentials {
	keys := slices.Sorted(maps.Keys(a.ByPath))
	for _, key := range keys {
		if cleanPath(key) == dir {
			return a.ByPath[key]
		}
	}
	for _, key := range keys {
		if matches, _ := path.Match(cleanPath(key), dir); matches {
			return a.ByPath[key]
		}
	}
	return a.Default
}

// cleanPath gives a path one spelling, below the root. The root is empty.
func cleanPath(name string) string { return path.Clean("/" + name)[1:] }

// CredentialsFromSecret reads the Secret that helmSecretName names. Its errors quote no value.
func CredentialsFromSecret(data map[string][]byte) (Credentials, error) {
	c := Credentials{
		Username:   strings.TrimSpace(string(data["username"])),
		Password:   strings.TrimRight(string(data["password"]), "\r\n"),
		CABundle:   data["cacerts"],
		SSHKey:     data["ssh-privatekey"],
		KnownHosts: data["known_hosts"],
	}
	var insecureErr, basicErr error
	c.InsecureSkipVerify, insecureErr = parseSwitch("insecureSkipVerify", string(data["insecureSkipVerify"]))
	c.BasicHTTP, basicErr = parseSwitch("basicHTTP", string(data["basicHTTP"]))
	if err := cmp.Or(insecureErr, basicErr); err != nil {
		return Credentials{}, err
	}
	return c, nil
}

const pathsKey = "secrets-path.yaml"

// pathEntry is one entry of secrets-path.yaml.
type pathEntry struct {
	Username           string `yaml:"username"`
	Password           string `yaml:"password"`
	CABundle           string `yaml:"caBundle"`
	SSHPrivateKey      string `yaml:"sshPrivateKey"`
	SSHKnownHosts      string `yaml:"sshKnownHosts"`
	InsecureSkipVerify string `yaml:"insecureSkipVerify"`
	BasicHTTP          string `yaml:"basicHTTP"`
}

// PathCredentialsFromSecret reads the Secret that helmSecretNameForPaths names. Its errors quote
// no value.
func PathCredentialsFromSecret(data map[string][]byte) (map[string]Credentials, error) {
	text, ok := data[pathsKey]
	if !ok {
		return nil, fmt.Errorf("the Secret has no key %s; add it, or use helmSecretName", pathsKey)
	}
	var entries map[string]pathEntry
	if err := yaml.Unmarshal(text, &entries); err != nil {
		// The parser's message may quote a password.
		return nil, fmt.Errorf("%s is malformed; write YAML that maps each path, once, to fields such as username and password", pathsKey)
	}
	byPath := make(map[string]Credentials, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		c, err := entries[key].credentials()
		if _, globErr := path.Match(key, ""); cmp.Or(globErr, err) != nil {
			return nil, fmt.Errorf("%s, path %q: %w", pathsKey, key, cmp.Or(globErr, err))
		}
		byPath[key] = c
	}
	return byPath, nil
}

func (e pathEntry) credentials() (Credentials, error) {
	c := Credentials{Username: strings.TrimSpace(e.Username), Password: strings.TrimRight(e.Password, "\r\n")}
	var errs [5]error
	c.CABundle, errs[0] = parseBase64("caBundle", e.CABundle)
	c.SSHKey, errs[1] = parseBase64("sshPrivateKey", e.SSHPrivateKey)
	c.KnownHosts, errs[2] = parseBase64("sshKnownHosts", e.SSHKnownHosts)
	c.InsecureSkipVerify, errs[3] = parseSwitch("insecureSkipVerify", e.InsecureSkipVerify)
	c.BasicHTTP, errs[4] = parseSwitch("basicHTTP", e.BasicHTTP)
	return c, cmp.Or(errs[:]...)
}

func parseSwitch(key, text string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(strings.TrimSpace(text), "false"))
	if err != nil {
		return false, fmt.Errorf("%s must be true or false", key)
	}
	return on, nil
}

func parseBase64(key, text string) ([]byte, error) {
	if text == "" {
		return nil, nil
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		return nil, fmt.Errorf("%s must be in base64", key)
	}
	return data, nil
}
