package poll

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/gitsource/signature"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// ErrUnverified marks a commit that lacks a signature which spec.verify requires.
var ErrUnverified = errors.New("signature required")

// evidence holds the signed objects of a commit. No verdict is kept, because keys change and expire.
type evidence struct {
	commit, tree string
	object       []byte
	// tags are those that were last seen on the remote.
	tags atomic.Pointer[[]gitsource.Tag]
}

// policy is what a commit must show.
type policy struct {
	keys        *signature.Keys
	commit, tag bool
	// tagName is empty if any tag will do.
	tagName string
}

// keyring remembers the keys that it parsed last.
type keyring struct {
	mu    sync.Mutex
	files map[string][]byte
	keys  *signature.Keys
}

func (k *keyring) parse(files map[string][]byte) (_ *signature.Keys, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keys == nil || !reflect.DeepEqual(k.files, files) {
		k.files = files
		k.keys, err = signature.ParseKeys(files)
	}
	return k.keys, err
}

// policyOf returns what any commit must show. An earlier commit was released under a tag of another name.
func (r *Repo) policyOf(s Settings) (policy, error) {
	v := s.Spec.Verify
	if v == nil {
		return policy{}, nil
	}
	keys, err := r.keyring.parse(s.Signers)
	if err != nil {
		return policy{}, fmt.Errorf("%w, but the trusted keys cannot be used: %w", ErrUnverified, err)
	}
	return policy{keys: keys, commit: v.Mode != api.VerifyTag, tag: v.Mode != "" && v.Mode != api.VerifyCommit}, nil
}

// policyOfHead also asks for the very tag that the GitRepo names.
func (r *Repo) policyOfHead(s Settings) (policy, error) {
	p, err := r.policyOf(s)
	if err != nil || !p.tag || s.remote().Pinned() {
		return p, err
	}
	if s.Spec.Revision == "" {
		return p, fmt.Errorf("%w: mode %s needs a tag as the revision, and a branch is followed", ErrUnverified, s.Spec.Verify.Mode)
	}
	p.tagName = s.Spec.Revision
	return p, nil
}

// check needs no network.
func (p policy) check(e *evidence) error {
	if err := p.checkCommit(e); err != nil {
		return err
	}
	return p.checkTags(e)
}

func (p policy) checkCommit(e *evidence) error {
	if !p.commit {
		return nil
	}
	if err := p.keys.VerifyCommit(e.object, e.tree, time.Now()); err != nil {
		return fmt.Errorf("%w: commit %s %w; %s", ErrUnverified, status.Abbreviate(e.commit), err, remedy("commit", err))
	}
	return nil
}

func (p policy) checkTags(e *evidence) error {
	if !p.tag {
		return nil
	}
	refusal := fmt.Errorf("%w: commit %s has no tag; push a signed one", ErrUnverified, status.Abbreviate(e.commit))
	if p.tagName != "" {
		refusal = fmt.Errorf("%w: the revision %q is not a tag; push a signed tag of that name", ErrUnverified, p.tagName)
	}
	for _, tag := range p.candidates(e) {
		err := p.keys.VerifyTag(tag.Object, tag.Name, e.commit, time.Now())
		if err == nil {
			return nil
		}
		refusal = fmt.Errorf("%w: tag %.100q of commit %s %w; %s", ErrUnverified, tag.Name, status.Abbreviate(e.commit), err, remedy("tag", err))
	}
	return refusal
}

// candidates returns the tags that may prove the commit.
func (p policy) candidates(e *evidence) []gitsource.Tag {
	tags := e.tags.Load()
	if tags == nil {
		return nil
	}
	short := strings.TrimPrefix(strings.TrimPrefix(p.tagName, "refs/"), "tags/")
	return slices.DeleteFunc(slices.Clone(*tags), func(tag gitsource.Tag) bool {
		return p.tagName != "" && tag.Name != p.tagName && tag.Name != short
	})
}

func remedy(what string, err error) string {
	if errors.Is(err, signature.ErrUnknownKey) || errors.Is(err, signature.ErrExpired) {
		return "update the trusted keys, or push a " + what + " that one of them signed"
	}
	return "push a " + what + " that a trusted key signed"
}

// verify asks the remote for the commit's tags only if those that are known do not satisfy the policy.
func (r *Repo) verify(ctx context.Context, s Settings, p policy, e *evidence) error {
	if err := p.checkCommit(e); err != nil || p.checkTags(e) == nil {
		return err
	}
	from, err := r.join(s)
	if err != nil {
		return err
	}
	tags, err := from.cache.git.Tags(ctx, s.remote(), e.commit)
	if err != nil {
		return r.gitError(err)
	}
	e.tags.Store(&tags)
	return p.checkTags(e)
}

// Trusts reports whether a snapshot of this Repo has the signatures that the settings require today. It never waits.
func (r *Repo) Trusts(s Settings, snapshot *Snapshot) bool {
	p, err := r.policyOf(s)
	return s.Spec.Verify == nil || err == nil && snapshot.evidence != nil && p.check(snapshot.evidence) == nil
}
