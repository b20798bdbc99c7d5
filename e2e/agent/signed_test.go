package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func (s *site) signHead(by gittest.SSHSigner) {
	s.head = s.git.SignedCommit(by, "Sign", nil)
}

func signaturesAreRequired(s *site) {
	old, fresh := gittest.NewSSHSigner(s, "ed25519"), gittest.NewSSHSigner(s, "ed25519")
	trust := func(signer gittest.SSHSigner) {
		s.apply(secret("signers", "key.pub: '"+strings.TrimSpace(string(signer.Public))+"'"))
	}
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "verify: {secretName: signers},"))
	s.awaitRepo("GitError", "verify.secretName: Secret "+s.ns+"/signers does not exist")
	s.commit(files{"a/fleet.yaml": "{}", "a/a.yaml": configMap("a", "1"), "b/fleet.yaml": "{}", "b/b.yaml": configMap("b", "1")})
	s.signHead(old)
	trust(old)
	s.awaitRepo("Ready")

	s.commit(files{"a/a.yaml": configMap("a", "2")}, "b")
	s.awaitRepo("GitError", "commit "+s.head[:7], "is not signed")
	s.edit("b", "hand")
	s.kubectl("wait bundledeployment/shop-b --for=jsonpath={.status.state}=" + string(api.Modified) + " --timeout=90s")
	s.wantValue("a", "1")
	preview := s.plumbline.Run(s, "diff", s.git.Dir)
	s.must(same(preview.ExitCode, 1))
	s.must(contains(preview.Stdout+preview.Stderr, "once a trusted key has signed"))

	trust(fresh)
	s.signHead(old)
	s.awaitRepo("GitError", "is signed by a key that is not trusted")
	s.edit("a", "hand") // The records are enforced though their commit's key is gone.
	s.kubectl("wait bundledeployment/shop-a --for=jsonpath={.status.state}=" + string(api.Modified) + " --timeout=90s")
	s.wantValue("b", "hand")
	s.signHead(fresh)
	s.awaitValue("a", "2")
	s.awaitValue("b", absent)
}

func signedTagWithFlags(s *site) {
	signer, keys := gittest.NewSSHSigner(s, "ed25519"), s.TempDir()
	s.must(os.Mkdir(filepath.Join(keys, "..data"), 0o700)) // As in a mounted Secret.
	s.must(os.WriteFile(filepath.Join(keys, "..data", "key.pub"), signer.Public, 0o600))
	s.must(os.Symlink("..data/key.pub", filepath.Join(keys, "key.pub")))
	flags := slices.Concat(s.serveAsGitHub(), []string{"--once", "--revision", "v1", "--verify-mode", "tag", "--verify-keys"})
	s.commit(files{"a.yaml": configMap("a", "1")})
	s.git.Git("tag", "v1")
	s.fail("this is a private key", s.agentArgs(append(flags, signer.File)...)...)
	s.fail("is not signed", s.agentArgs(append(flags, keys)...)...)
	s.wantValue("a", absent)
	s.git.Git(signer.Git("tag", "--force", "--sign", "--message", "Release", "v1")...)
	s.run(s.agentArgs(append(flags, keys)...)...)
	s.wantValue("a", "1")
}

// serveAsGitHub returns the flags of an app that may read. Its IDs come as in the chart: in the environment, from a Secret that files made.
func (s *site) serveAsGitHub() []string {
	server, key := gittest.NewGitHubServer(s)
	keyFile, caFile := filepath.Join(s.TempDir(), "app.pem"), filepath.Join(s.TempDir(), "ca.pem")
	s.must(os.WriteFile(keyFile, []byte(key), 0o600))
	s.must(os.WriteFile(caFile, server.CABundle, 0o600))
	s.url = server.URL(s.git)
	s.fail("a GitHub App needs all of", s.agentArgs("--once", "--github-app-key-file", keyFile)...)
	s.plumbline.Env = append(s.plumbline.Env, "PLUMBLINE_GITHUB_APP_ID=42\n", "PLUMBLINE_GITHUB_APP_INSTALLATION_ID=7\r\n")
	return []string{"--ca-file", caFile, "--github-app-key-file", keyFile}
}
