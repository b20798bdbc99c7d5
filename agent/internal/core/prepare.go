package core

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// DefaultAccount is impersonated, as in Fleet, by every bundle that names no account, if it exists.
const DefaultAccount = "fleet-default"

// prepare enters the assignment's options into the record, and chooses the rights to act with.
func prepare(s *State) (Step, error) {
	r, a := &s.Record, &s.Assignment
	if err := failure(s); err != nil {
		return nil, err
	}
	if a.Issued.After(r.Granted) {
		return note(granted{At: a.Issued}), nil
	}
	next, refusal := configuration(s)
	if next.Dir != r.Dir || !sameOptions(next.Options, r.Options) {
		return note(next), nil
	}
	if refusal != nil {
		return nil, refusal
	}
	if !s.Facts.Identified {
		return chooseAccount(s)
	}
	if s.Facts.Compiled {
		return nil, nil
	}
	rules, err := rule.CompileAll(r.Options.ComparePatches)
	if err != nil {
		return nil, err
	}
	return note(compiled{Rules: rules}), nil
}

// configuration returns the options that the record should hold. The account in a fleet.yaml counts
// only if the GitRepo names none and no policy forbids it. The record decides while the hub is away,
// so it never holds an account that was overruled.
func configuration(s *State) (next configured, refusal error) {
	r, a := &s.Record, &s.Assignment
	next = configured{Options: r.Options, Dir: r.Dir, Commit: r.Commit}
	if a.Options != nil {
		next = configured{Options: *a.Options, Dir: a.Dir, Commit: a.Commit}
	}
	if a.Goal == Remove && a.KeepResources && a.Hold == nil && !a.Paused {
		next.Options.KeepResources = true
	}
	if a.Account == nil || *a.Account == "" && !s.Facts.Policy.RequireAccount {
		return next, nil
	}
	named := next.Options.ServiceAccount
	next.Options.ServiceAccount = *a.Account
	if *a.Account == "" && named != "" && named != DefaultAccount && a.Options != nil {
		refusal = fmt.Errorf("serviceAccount: this agent does not let a fleet.yaml choose its account; set %s on the GitRepo instead", named)
	}
	return next, refusal
}

// sameOptions compares options as they are stored, where empty and unset are the same.
func sameOptions(a, b bundle.Options) bool {
	first, _ := json.Marshal(a) // Options are plain data.
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

var errNoAccount = errors.New("this agent requires a ServiceAccount; set serviceAccount on the GitRepo or with --service-account, or create " +
	DefaultAccount + " in the agent's namespace")

func chooseAccount(s *State) (Step, error) {
	r, a, f := &s.Record, &s.Assignment, &s.Facts
	named := r.Options.ServiceAccount
	name := cmp.Or(named, DefaultAccount)
	if a.Goal == Remove && r.Empty() && !holdsObjects(r) {
		return note(accountChosen{Name: name}), nil // Nothing was deployed, so it need not exist to let the bundle go.
	}
	found := f.Identity
	if found == nil {
		return ReadAccount{Name: name}, nil
	}
	// Once a repository has run as the default account, deleting that account widens no bundle's
	// rights, not even a new one's. Only naming an account on the GitRepo ends that.
	namedByRepo := a.Account != nil && *a.Account != ""
	bounded := !namedByRepo && (found.Exists && named == "" || f.Coordinator.RunsAsDefault(f.Self.Repo))
	if bounded != r.DefaultAccount {
		return note(boundedByDefault{Bounded: bounded}), nil
	}
	described := "ServiceAccount " + f.Self.Namespace + "/" + name
	switch {
	case found.Exists && found.AgentsOwn && f.Policy.RequireAccount:
		return nil, fmt.Errorf("serviceAccount: %s is the agent's own, and this agent requires another", described)
	case found.Exists:
		return note(accountChosen{Name: name}), nil
	case named != "":
		return nil, fmt.Errorf("serviceAccount: %s does not exist; create it in the agent's namespace", described)
	case f.Policy.RequireAccount:
		return nil, errNoAccount
	case bounded:
		return nil, fmt.Errorf("%s bounded this repository, and no longer exists; create it again, or set serviceAccount on the GitRepo", described)
	}
	return note(accountChosen{}), nil
}

// AccountRead answers ReadAccount.
type AccountRead struct {
	Exists bool
	// AgentsOwn is set when the agent itself runs as that account. It is looked into only under Policy.RequireAccount.
	AgentsOwn bool
}

func (e AccountRead) learn(f *Facts) { f.Identity = &e }

type accountChosen struct{ Name string }

func (e accountChosen) learn(f *Facts) {
	f.Identified = true
	if f.Account == e.Name {
		return
	}
	f.Account = e.Name
	f.Outdated = true
	for stage := range f.Retries {
		f.Retries[stage].Due = time.Time{} // What the last account was refused, this one may be allowed.
	}
}

type boundedByDefault struct {
	onlyRecorded
	Bounded bool
}

func (e boundedByDefault) change(r *record.Record) { r.DefaultAccount = e.Bounded }

type granted struct {
	onlyRecorded
	At time.Time
}

func (e granted) change(r *record.Record) { r.Granted = e.At }

type configured struct {
	Options     bundle.Options
	Dir, Commit string
}

func (e configured) change(r *record.Record) {
	r.Options = e.Options
	r.Dir = e.Dir
	r.Commit = e.Commit
}

func (configured) learn(f *Facts) { f.forgetOptions() }

// forgetOptions drops what was derived from the record's options.
func (m *Memory) forgetOptions() {
	m.Compiled = false
	m.Outdated = true
	m.Secrecy++
}

type compiled struct{ Rules []rule.Rule }

func (e compiled) learn(f *Facts) {
	f.Rules = e.Rules
	f.Compiled = true
}
