package webhook

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/plumbline-gitops/plumbline/internal/scpurl"
)

const branchPrefix = "refs/heads/"

// host is how one kind of git host sends events.
type host struct {
	eventHeader, proofHeader string
	pushEvents               []string
	// keys are those of a Secret that can hold the host's secret.
	keys []string
	// sendsSecret is set if the proof is the secret itself, and not an HMAC.
	sendsSecret bool
	// signsForm is set if the HMAC of a form covers all of it, and not only its payload.
	signsForm bool
}

// hosts has Gitea first, because it sends GitHub's headers too.
var hosts = []host{
	{eventHeader: "X-Gitea-Event", proofHeader: "X-Gitea-Signature", pushEvents: []string{"push"}, keys: []string{"gitea", "gogs"}},
	{eventHeader: "X-Gitlab-Event", proofHeader: "X-Gitlab-Token", pushEvents: []string{"Push Hook", "System Hook"}, keys: []string{"gitlab"}, sendsSecret: true},
	{eventHeader: "X-GitHub-Event", proofHeader: "X-Hub-Signature-256", pushEvents: []string{"push"}, keys: []string{"github"}, signsForm: true},
}

// event is a request as its sender claims it.
type event struct {
	host          host
	proof, signed []byte
	// repos identifies the repository, under each of its URLs.
	repos []string
	// branch is empty unless the event is a push to one.
	branch, defaultBranch string
}

type payload struct {
	Ref        string     `json:"ref"`
	Repository repository `json:"repository"`
	Project    repository `json:"project"`
}

// repository has the fields of GitHub and Gitea, and those of a project on GitLab.
type repository struct {
	CloneURL      string `json:"clone_url"`
	SSHURL        string `json:"ssh_url"`
	HTMLURL       string `json:"html_url"`
	GitHTTPURL    string `json:"git_http_url"`
	GitSSHURL     string `json:"git_ssh_url"`
	DefaultBranch string `json:"default_branch"`
}

// parseEvent's errors quote nothing of the request.
func parseEvent(header http.Header, body []byte) (*event, error) {
	i := slices.IndexFunc(hosts, func(h host) bool { return header.Get(h.eventHeader) != "" })
	if i < 0 {
		return nil, errors.New("this is not an event from GitHub, GitLab or Gitea")
	}
	e := &event{host: hosts[i], proof: []byte(header.Get(hosts[i].proofHeader)), signed: body}
	if field, isForm := bytes.CutPrefix(body, []byte("payload=")); isForm {
		text, err := url.QueryUnescape(string(field))
		if err != nil {
			return nil, errors.New("the event's form is malformed")
		}
		if body = []byte(text); !e.host.signsForm {
			e.signed = body
		}
	}
	var p payload
	if json.Unmarshal(body, &p) != nil {
		return nil, errors.New("the event is not JSON of the expected shape")
	}
	for _, r := range []repository{p.Project, p.Repository} {
		for _, address := range []string{r.CloneURL, r.SSHURL, r.HTMLURL, r.GitHTTPURL, r.GitSSHURL} {
			if id := identify(address); id != "" {
				e.repos = append(e.repos, id)
			}
		}
		e.defaultBranch = cmp.Or(e.defaultBranch, r.DefaultBranch)
	}
	if branch, ok := strings.CutPrefix(p.Ref, branchPrefix); ok && slices.Contains(e.host.pushEvents, header.Get(e.host.eventHeader)) {
		e.branch = branch
	}
	return e, nil
}

// provenBy compares in constant time.
func (e *event) provenBy(secret []byte) bool {
	if e.host.sendsSecret {
		given, wanted := sha256.Sum256(e.proof), sha256.Sum256(secret) // Digests hide the secret's length.
		return hmac.Equal(given[:], wanted[:])
	}
	given, err := hex.DecodeString(strings.TrimPrefix(string(e.proof), "sha256="))
	mac := hmac.New(sha256.New, secret)
	mac.Write(e.signed)
	return err == nil && hmac.Equal(given, mac.Sum(nil))
}

// identify reduces a URL to what its https and ssh forms share, or to nothing if it is malformed.
func identify(address string) string {
	if address = strings.TrimSpace(address); address == "" {
		return ""
	}
	if short, ok := scpurl.Parse(address); ok {
		address = (&url.URL{Scheme: "ssh", Host: net.JoinHostPort(short.Host, "22"), Path: short.Path}).String()
	}
	endpoint, err := transport.NewEndpoint(address)
	if err != nil {
		return ""
	}
	name := strings.ToLower(endpoint.Host)
	// These two serve SSH on port 443 under names that their events do not mention.
	switch name {
	case "ssh.github.com":
		name = "github.com"
	case "altssh.gitlab.com":
		name = "gitlab.com"
	}
	return name + "/" + strings.TrimSuffix(strings.ToLower(strings.Trim(endpoint.Path, "/")), ".git")
}
