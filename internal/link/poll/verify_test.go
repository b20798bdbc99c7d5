package poll_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func (s *site) requiring(mode api.VerificationMode, revision string, signer gittest.SSHSigner) poll.Settings {
	settings := s.settings("shop")
	settings.Spec.Revision, settings.Spec.Verify = revision, &api.Verification{Mode: mode}
	settings.Signers = map[string][]byte{"key.pub": signer.Public}
	return settings
}

func (s *site) refuses(settings poll.Settings, message string) {
	s.Helper()
	result := s.try(settings, time.Now())
	if !errors.Is(result.Err, poll.ErrUnverified) || !strings.Contains(result.Err.Error(), message) || result.Snapshot != nil {
		s.Fatalf("got %v with snapshot %v, want %q and none", result.Err, result.Snapshot != nil, message)
	}
	if result.Next > 2*interval {
		s.Fatalf("the next poll is delayed to %s", result.Next)
	}
}

func TestOnlySignedCommitsHaveSnapshots(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	old, fresh := gittest.NewSSHSigner(t, "ed25519"), gittest.NewSSHSigner(t, "ed25519")
	settings, repo := s.requiring("", "", old), s.pool.Repo("team", "shop")

	unsigned := s.head(s.settings("shop"), routine).Snapshot // It is in memory before signatures are required.
	s.refuses(settings, "commit "+s.first[:7])
	equal(t, "trust in it", repo.Trusts(settings, unsigned), false)
	equal(t, "the recent one", repo.Recent(settings, s.first), nil)

	s.git.SignedCommit(old, "The same files", nil)
	signed := s.head(settings, time.Now()).Snapshot
	_, err := repo.At(t.Context(), settings, s.first)
	equal(t, "the unsigned commit with equal files is refused", errors.Is(err, poll.ErrUnverified), true)

	rotated := s.requiring("", "", fresh)
	s.refuses(rotated, "is signed by a key that is not trusted (SSH key SHA256:")
	equal(t, "trust under the old key and the new", [2]bool{repo.Trusts(settings, signed), repo.Trusts(rotated, signed)}, [2]bool{true, false})
	s.git.SignedCommit(fresh, "Rotate", nil)
	s.head(rotated, time.Now())

	rotated.Signers = nil
	s.refuses(rotated, "there is no public key")
}

func TestSignedTags(t *testing.T) {
	for _, transport := range []string{"http", "file"} {
		t.Run(transport, func(t *testing.T) {
			s := newSite(t, gittest.HTTPOptions{})
			signer := gittest.NewSSHSigner(t, "ed25519")
			at := func(mode api.VerificationMode, revision string) poll.Settings {
				settings := s.requiring(mode, revision, signer)
				if transport == "file" {
					settings.Spec.Repo = s.git.URL()
				}
				return settings
			}
			sign := func(name string) { s.git.Git(signer.Git("tag", "--force", "--sign", "--message", "Release", name)...) }
			sign("v1")
			s.head(at(api.VerifyTag, "v1"), time.Now())
			s.server.Reset()
			s.head(at(api.VerifyTag, "refs/tags/v1"), time.Now())
			if transport == "http" {
				s.cost(1, 0)
			}
			s.head(at(api.VerifyTag, s.first), time.Now())
			s.refuses(at(api.VerifyTagAndCommit, "v1"), "is not signed; push a commit")
			s.refuses(at(api.VerifyTag, ""), "needs a tag as the revision")

			s.git.Git("branch", "v2")
			s.refuses(at(api.VerifyTag, "v2"), `the revision "v2" is not a tag`)
			s.git.Git("update-ref", "refs/tags/v2", "refs/tags/v1")
			s.refuses(at(api.VerifyTag, "v2"), `was signed for something else: the name "v1"`)

			untagged := s.git.SignedCommit(signer, "Between", nil)
			s.git.SignedCommit(signer, "Second", files{"a/cm.yaml": configMap("2")})
			s.git.Git("tag", "--force", "v2")
			s.refuses(at(api.VerifyTagAndCommit, "v2"), "is not signed; push a tag")
			sign("v2")
			s.head(at(api.VerifyTagAndCommit, "v2"), time.Now())

			s.restart() // A rollback needs the earlier commit's own tag.
			repo := s.pool.Repo("team", "shop")
			_, err := repo.At(t.Context(), at(api.VerifyTag, "v2"), s.first)
			equal(t, "going back to v1", err, nil)
			_, err = repo.At(t.Context(), at(api.VerifyTag, "v2"), untagged)
			equal(t, "an untagged commit is refused", errors.Is(err, poll.ErrUnverified), true)
		})
	}
}
