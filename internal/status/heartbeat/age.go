package heartbeat

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Stale is the state that readers show for a verdict that nobody keeps true. It is never stored.
const Stale api.State = "Stale"

// Age says why verdicts are old, and how old. The zero value is for verdicts that are current.
type Age struct {
	// Sender has fallen silent, or is Once.
	Sender Sender
	// AsOf is its last heartbeat.
	AsOf time.Time
}

// IsStale reports whether somebody should be keeping the verdicts true, and is not.
func (a Age) IsStale() bool { return a.Sender != "" && a.Sender != Once }

// Time returns AsOf, or nil for verdicts that are current.
func (a Age) Time() *metav1.Time {
	if a.Sender == "" {
		return nil
	}
	return &metav1.Time{Time: a.AsOf}
}

// Message explains the age. It is empty for verdicts that are current.
func (a Age) Message() string {
	at := a.AsOf.UTC().Format(time.RFC3339)
	switch a.Sender {
	case "":
		return ""
	case Once:
		return "judged by 'agent --once' at " + at + ", and not watched since"
	}
	return fmt.Sprintf("%s was last heard from at %s; check that it runs and reaches the API server", a.Sender.Describe(), at)
}

// Ages holds the age of each repository whose verdicts are not current, by name.
type Ages map[string]Age

// Read judges all the GitRepos of one namespace.
func Read(repos []*api.GitRepo, now time.Time) Ages {
	newest := map[Sender]time.Time{}
	for _, repo := range repos {
		for name, sent := range repo.Status.Heartbeats {
			if sent.After(newest[Sender(name)]) {
				newest[Sender(name)] = sent.UTC()
			}
		}
	}
	ages := Ages{}
	for _, repo := range repos {
		for _, sender := range sendersOf(repo) {
			if sender == Once {
				ages[repo.Name] = Age{Once, repo.Status.Heartbeats[string(Once)].UTC()}
			} else if last, heard := newest[sender]; heard && now.Sub(last) > Timeout {
				ages[repo.Name] = Age{sender, last}
				break
			}
		}
	}
	return ages
}

// OfCluster returns the age of a Cluster's status, which sums up the parts of all hubs.
func (a Ages) OfCluster(cluster api.ClusterStatus) Age {
	senders := []Sender{Hub}
	for _, part := range cluster.Shards {
		senders = append(senders, OfShard(part.Name))
	}
	for _, sender := range senders {
		for _, age := range a {
			if age.Sender == sender {
				return age
			}
		}
	}
	return Age{}
}
