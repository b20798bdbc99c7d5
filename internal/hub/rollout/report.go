package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// These bound the size of a status.
const (
	maxPartitions = 50
	maxNames      = 3
	maxName       = 63
	maxMessage    = 300
)

// census lists the clusters by standing.
type census [allStanding][]*member

func (c *census) of(standings ...standing) (members []*member) {
	for _, s := range standings {
		members = append(members, c[s]...)
	}
	return members
}

func (p *pass) report() Decision {
	var c census
	status := v1alpha1.RolloutStatus{
		Clusters: len(p.members), Unavailable: p.down, MaxUnavailable: p.unavailable, Partitions: p.partitionStatus(),
	}
	for _, m := range p.members {
		c[m.standing] = append(c[m.standing], m)
	}
	status.Updated, status.Available, _ = tally(p.members)
	status.Unapplied, status.Failed = unapplied(p.members)
	status.Paused = len(c[paused])
	expired := p.expired(&c)
	status.Phase = p.phase(&c, expired != "")
	status.WaitingFor = p.waitingFor(&c)
	proven := p.complete(&c) && len(c[done]) > 0 && len(c[soaking]) == 0 && !slices.ContainsFunc(c[offline], p.vanished)
	return Decision{Grant: p.granted, Status: status, Obstacles: p.obstacles(), Expired: expired, Proven: proven, Disproven: p.disproven(&c), Recheck: p.recheck}
}

func tally(members []*member) (updated, available, silent int) {
	for _, m := range members {
		if m.Current {
			updated++
		}
		if m.Offline {
			silent++
		} else if m.Current && m.Available {
			available++
		}
	}
	return updated, available, silent
}

// unapplied counts the clusters that were granted the version and do not run it, and those of them that have failed to.
func unapplied(members []*member) (all, failed int) {
	for _, m := range members {
		if !m.Current || !m.Unapplied {
			continue
		}
		all++
		if m.Failing {
			failed++
		}
	}
	return all, failed
}

func (p *pass) partitionStatus() []v1alpha1.PartitionStatus {
	var all []v1alpha1.PartitionStatus
	front := -1
	for i, part := range p.partitions {
		s := v1alpha1.PartitionStatus{
			Name: part.name, Clusters: len(part.members), Unavailable: part.unavailable, MaxUnavailable: part.limit, Reached: part.reached,
		}
		s.Updated, s.Available, s.Offline = tally(part.members)
		s.Unapplied, _ = unapplied(part.members)
		if front < 0 && (part == p.holder || s.Available+s.Offline < s.Clusters) {
			front = i
		}
		all = append(all, s)
	}
	first := max(0, min(front-maxPartitions/2, len(all)-maxPartitions))
	return all[first:min(first+maxPartitions, len(all))]
}

func (p *pass) deadlineOf(m *member) time.Time {
	return later(later(m.GrantedAt, m.OnlineSince), m.UnblockedAt).Add(p.deadline)
}

func (p *pass) disproven(c *census) bool {
	unproven := c.of(soaking, failing, updating)
	mayHoldUp := func(m *member) bool {
		if m.standing == soaking {
			return !m.AvailableSince.After(p.deadlineOf(m))
		}
		return !p.passed(p.deadlineOf(m))
	}
	return p.soak > 0 && len(c[done]) == 0 && len(unproven) > 0 && !slices.ContainsFunc(unproven, mayHoldUp)
}

func (p *pass) expired(c *census) string {
	late := slices.DeleteFunc(c.of(failing, updating), func(m *member) bool {
		return !p.passed(p.deadlineOf(m))
	})
	if len(late) == 0 {
		return ""
	}
	return fmt.Sprintf("%s did not become available within %s%s", names(late), p.deadline, cause(late))
}

func (p *pass) phase(c *census, expired bool) v1alpha1.RolloutPhase {
	blocked := len(c[overBudget])+len(c[queued]) > 0
	// Waiting does not help a cluster in no partition. A rollback does not need to reach it.
	onlyUnlistedLeft := len(c[unlisted]) > 0 && !p.rollingBack && (p.complete(c) || len(c[unlisted]) == len(p.members))
	switch {
	case expired, onlyUnlistedLeft:
		return v1alpha1.Stalled
	case p.complete(c):
		return v1alpha1.Complete
	case p.paused && len(c[paused]) > 0:
		return v1alpha1.Held
	case len(c[updating])+len(c[overMaxNew]) > 0:
		return v1alpha1.Progressing
	case len(c[failing]) > 0 && blocked, len(c[overBudget]) > 0 && p.noBudget():
		return v1alpha1.Stalled
	case len(c[failing]) > 0, len(c[soaking]) > 0 && len(c[queued]) > 0:
		return v1alpha1.Progressing
	case len(c[overBudget]) > 0 && slices.ContainsFunc(c[queued], p.usesBudget):
		return v1alpha1.Progressing // They recover, or are rescued.
	}
	return v1alpha1.Held
}

// complete reports whether the partitions have nothing left to do. It is never true of a version that has
// targets and that none of them was seen to run.
func (p *pass) complete(c *census) bool {
	running := len(c[done]) + len(c[soaking])
	if running+len(c[offline])+len(c[unlisted]) < len(p.members) || p.countOffline && len(c[offline]) > 0 {
		return false
	}
	return running > 0 || len(p.members) == 0
}

func (p *pass) noBudget() bool { return p.unavailable == 0 || p.full != nil && p.full.limit == 0 }

// waitingFor completes the sentence "The rollout is waiting for".
func (p *pass) waitingFor(c *census) string {
	var parts []string
	add := func(members []*member, format string, args ...any) {
		if len(members) > 0 {
			parts = append(parts, fmt.Sprintf(format, append([]any{names(members)}, args...)...))
		}
	}
	if p.paused && len(c[paused]) > 0 {
		parts = append(parts, "the rollout to be resumed")
	}
	if open := c[doubted]; len(open) > 0 {
		add(open, "an answer to what %s should get (%s)", clip(cmp.Or(open[0].Doubt, open[0].unplaced), maxMessage))
	}
	busy := c.of(failing, updating)
	if p.removing {
		add(busy, "%s to finish the removal%s", cause(busy))
		add(c[soaking], "%s to be without the bundle for %s", p.soak)
	} else {
		add(busy, "%s to become available%s", cause(busy))
		add(c[soaking], "%s to stay available for %s", p.soak)
	}
	add(c[overBudget], "room to update %s (%s)", p.shortage())
	add(c[overMaxNew], "the next pass to add %s (maxNew is %d)", p.newClusters)
	add(slices.DeleteFunc(c.of(paused), func(m *member) bool { return !m.Paused }), "%s to be resumed")
	if waiting := c[withheld]; len(waiting) > 0 {
		cause := waiting[0].Withheld
		alike := slices.DeleteFunc(slices.Clone(waiting), func(m *member) bool { return m.Withheld != cause })
		add(alike, "%[2]s, on %[1]s", clip(cause, maxMessage))
	}
	if len(c[closed]) > 0 {
		first := slices.MinFunc(c[closed], func(a, b *member) int { return a.opens.Compare(b.opens) })
		add(c[closed], "a maintenance window on %s (the next opens at %s)", first.opens.Format(time.RFC3339))
	}
	if bad := c[misplanned]; len(bad) > 0 {
		add(bad, "a valid maintenance window on %s (%s)", clip(bad[0].windowErr.Error(), maxMessage))
	}
	add(slices.DeleteFunc(c.of(offline), func(m *member) bool {
		return m.Current && m.Available && !p.countOffline && len(c[done])+len(c[soaking]) > 0 && len(c[queued]) == 0
	}), "%s to come back online")
	if p.holder != nil && len(c[queued]) > 0 {
		parts = append(parts, fmt.Sprintf("partition %q to prove the commit, ahead of %s", p.holder.name, names(c[queued])))
	}
	add(c[unlisted], "a partition that lists %s (a cluster in no partition is never updated)")
	return strings.Join(parts, "; ")
}

// shortage says which budget is used up, and by whom.
func (p *pass) shortage() string {
	whose, limit, members := "maxUnavailable", p.unavailable, p.members
	if p.full != nil && (p.down < p.unavailable || p.full.limit == 0) {
		whose, limit, members = fmt.Sprintf("maxUnavailable of partition %q", p.full.name), p.full.limit, p.full.members
	}
	if limit == 0 {
		return whose + " is 0, which lets no healthy cluster change; raise it"
	}
	users := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !p.usesBudget(m) })
	return fmt.Sprintf("%s is %d, and is used by %s", whose, limit, names(users))
}

func names(members []*member) string {
	var shown []string
	for _, m := range members[:min(len(members), maxNames)] {
		shown = append(shown, clip(m.Name, maxName))
	}
	if rest := len(members) - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}

// cause quotes the first of the clusters that says why it is not available.
func cause(members []*member) string {
	for _, m := range members {
		switch {
		case m.Message == "":
		case len(members) == 1:
			return " (" + clip(m.Message, maxMessage) + ")"
		default:
			return " (" + clip(m.Name, maxName) + ": " + clip(m.Message, maxMessage) + ")"
		}
	}
	return ""
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
