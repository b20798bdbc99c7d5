package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// standing is where one cluster stands in a rollout.
type standing int

const (
	// A cluster that has the wanted version and is online is one of these.
	done standing = iota
	soaking
	updating
	failing

	// Any other is one of these.
	unlisted    // It is in no partition.
	offline     // It may have any version.
	doubted     // It is unknown what it should get, or when.
	paused      // It is paused, or the whole rollout is.
	withheld    // A dependency or the age of its agent is in the way.
	closed      // Its maintenance window is closed.
	misplanned  // Its maintenance window is malformed.
	queued      // Nothing about it is in the way, but an earlier partition may be.
	overBudget  // Its turn has come, but too many are unavailable.
	overMaxNew  // It is new, and this pass has had its share of those.
	allStanding // The number of standings.
)

// member is a cluster within one pass.
type member struct {
	Cluster

	partitions []int
	// unplaced, if set, says why it is unknown whether it belongs to the first of its partitions.
	unplaced string
	standing standing
	// opens is when a closed window opens, and windowErr what is wrong with a malformed one.
	opens     time.Time
	windowErr error
}

// pass is one walk over the partitions.
type pass struct {
	limits

	now         time.Time
	paused      bool
	rollingBack bool
	removing    bool
	members     []*member
	partitions  []*partition

	// down counts the clusters that use the bundle's budget, and added the new ones that were granted.
	down, added int
	granted     []string
	// holder is the partition that holds back the rest, and full one whose own budget is used up.
	holder, full *partition
	recheck      time.Time
}

func newPass(in Input) (*pass, error) {
	strategy := in.Strategy
	if strategy == nil {
		strategy = &bundle.RolloutStrategy{}
	}
	p := &pass{now: in.Now, paused: in.Paused, rollingBack: in.RollingBack, removing: in.Removing, members: make([]*member, len(in.Clusters))}
	members := make([]member, len(in.Clusters))
	for i, c := range in.Clusters {
		members[i].Cluster = c
		p.members[i] = &members[i]
	}
	slices.SortFunc(p.members, func(a, b *member) int { return strings.Compare(a.Name, b.Name) })

	var err error
	if p.partitions, err = divide(strategy, p.members); err != nil {
		return nil, err
	}
	if p.removing {
		p.partitions = withRest(p.partitions, p.members)
	}
	if p.limits, err = limitsOf(strategy, len(p.members), len(p.partitions)); err != nil {
		return nil, err
	}
	if p.rollingBack {
		p.soak = 0
	}
	windows := newCalendar(in.Now)
	for _, m := range p.members {
		m.standing = p.standingOf(m, windows)
		if p.usesBudget(m) {
			p.charge(m)
		}
	}
	return p, nil
}

func (p *pass) standingOf(m *member, windows calendar) standing {
	switch {
	case len(m.partitions) == 0:
		return unlisted
	case m.Offline:
		return offline
	case m.Current && m.Available:
		if p.soak > 0 && !p.passed(later(p.soakEnd(m), m.WatchedSince.Add(min(p.soak, CatchingUp)))) {
			return soaking
		}
		return done
	case m.Paused:
		return paused
	case m.Doubt != "", m.unplaced != "" && !m.Current && !p.rollingBack:
		return doubted
	case m.Current && m.AwaitsDependency:
		m.Withheld = "a dependency (" + m.Message + ")"
		return withheld
	case m.Current && m.Failing:
		return failing
	case m.Current:
		return updating
	case p.paused:
		return paused
	case m.Withheld != "":
		return withheld
	case m.RulesOnly, p.rollingBack && m.Deployed && !m.Available:
		return queued
	}
	open, next, err := windows.open(m.Windows)
	p.recheck = earlier(p.recheck, next)
	m.opens, m.windowErr = next, err
	switch {
	case err != nil:
		return misplanned
	case !open:
		return closed
	}
	return queued
}

// soakEnd is when an available cluster has soaked, unless it lapses.
func (p *pass) soakEnd(m *member) time.Time {
	return later(m.AvailableSince, m.GrantedAt).Add(p.soak)
}

// passed reports whether a time has come. If not, the decision is to be made again when it does.
func (p *pass) passed(t time.Time) bool {
	if t.After(p.now) {
		p.recheck = earlier(p.recheck, t)
		return false
	}
	return true
}

// usesBudget leaves out unlisted clusters, because no commit could give their share back. It also leaves out one that
// has waited for another bundle past the deadline, because that bundle's rollout may be waiting for this one's elsewhere.
func (p *pass) usesBudget(m *member) bool {
	if m.standing == offline {
		return p.countOffline
	}
	if m.AwaitsBundle && p.passed(m.GrantedAt.Add(p.deadline)) {
		return false
	}
	return m.standing != unlisted && m.Deployed && !m.Available
}

func (p *pass) charge(m *member) {
	p.down++
	for _, i := range m.partitions {
		p.partitions[i].unavailable++
	}
}

// grantRules lets the clusters that only gain rules go out of turn.
func (p *pass) grantRules() {
	for _, m := range p.members {
		if m.standing == queued && m.RulesOnly {
			p.grant(m)
		}
	}
}

// advance visits the partitions in order, until too many of them are unfinished.
func (p *pass) advance() {
	unfinished := 0
	for i, part := range p.partitions {
		part.reached = true
		for _, m := range part.members {
			if m.standing == queued {
				p.offer(m)
			}
		}
		if p.rollingBack || i == len(p.partitions)-1 || !p.holds(i) {
			continue
		}
		if unfinished++; unfinished > p.unfinishedPartitions {
			p.holder = part
			return
		}
	}
}

// offer grants the version if the limits allow. A new or unavailable cluster has no service to lose.
func (p *pass) offer(m *member) {
	switch {
	case !m.Deployed && p.added >= p.newClusters:
		m.standing = overMaxNew
		p.recheck = earlier(p.recheck, p.now.Add(time.Second))
	case !m.Deployed:
		p.added++
		p.grant(m)
	case !m.Available || p.rollingBack || p.hasRoom(m):
		p.grant(m)
	default:
		m.standing = overBudget
	}
}

func (p *pass) hasRoom(m *member) bool {
	if p.down >= p.unavailable {
		return false
	}
	for _, i := range m.partitions {
		if part := p.partitions[i]; part.unavailable >= part.limit {
			p.full = part
			return false
		}
	}
	return true
}

func (p *pass) grant(m *member) {
	if !p.usesBudget(m) {
		p.charge(m)
	}
	m.standing, m.GrantedAt, m.Message = updating, p.now, ""
	m.Deployed, m.Current, m.Available, m.Failing, m.AwaitsBundle = true, true, false, false, false
	m.Unapplied = true
	p.granted = append(p.granted, m.Name)
}

// holds reports whether a partition is too far from done for the next to start.
func (p *pass) holds(index int) bool {
	part := p.partitions[index]
	var count [allStanding]int
	for _, m := range part.members {
		count[m.standing]++
	}
	size := len(part.members)
	behind := size - count[done]
	if !p.countOffline {
		behind -= count[offline]
	}
	// Pausing a cluster is how an operator takes it out of a strict rollout.
	if behind > part.limit || part.strict && behind > count[paused] {
		return true
	}
	canHold := part.strict || part.limit < size
	if canHold && part.listed && slices.ContainsFunc(part.members, p.vanished) {
		return true
	}
	if !part.listed || size == 0 || count[done] > 0 || p.wasPassed(index) {
		return false
	}
	if part.skipOffline && count[offline] == size {
		return slices.ContainsFunc(part.members, p.leftUnproven)
	}
	// Nothing is proven. A partition too small to exceed its limit still goes first if the bundle is paced:
	// clusters that are away or soaking use no budget, so the budget would not hold the next one back.
	unbudgeted := count[offline] + count[doubted] + count[paused] + count[withheld] + count[closed] + count[misplanned] + count[soaking]
	return canHold || p.unavailable < len(p.members) && unbudgeted == size
}

// leftUnproven reports whether an offline cluster went silent while unavailable, or before it had soaked on the
// wanted version. An earlier version counts, because whatever cut the cluster off may still be in the wanted one.
func (p *pass) leftUnproven(m *member) bool {
	return m.Deployed && !m.Available || m.Current && p.soak > 0 && m.LastSeen.Before(p.soakEnd(m))
}

// vanished reports whether a cluster went silent between its grant and its verdict, and still has time to
// come back. The new version may be what cut it off.
func (p *pass) vanished(m *member) bool {
	return m.standing == offline && m.Current && !m.Available && !p.passed(m.GrantedAt.Add(p.deadline))
}

// wasPassed reports whether a partition had let later ones start before its clusters went offline.
// Grants are the only memory there is: a later cluster was granted after one of these had soaked.
func (p *pass) wasPassed(index int) bool {
	var soaked time.Time
	for _, m := range p.partitions[index].members {
		if m.standing == offline && m.Current && m.Available {
			soaked = earlier(soaked, p.soakEnd(m))
		}
	}
	return !soaked.IsZero() && slices.ContainsFunc(p.members, func(m *member) bool {
		return m.Current && m.standing != unlisted && m.partitions[0] > index && !m.GrantedAt.Before(soaked)
	})
}

// rescue breaks the one deadlock that budgets and order can form: clusters that an earlier version broke use
// up the budget, while the fix waits behind a partition that has no budget to start. They get it out of turn.
func (p *pass) rescue() {
	starved := false
	for _, m := range p.members {
		if m.standing == updating || m.standing == failing {
			return
		}
		starved = starved || m.standing == overBudget
	}
	if !starved {
		return
	}
	for _, m := range p.members {
		if m.standing != queued || !p.usesBudget(m) {
			continue
		}
		if m.Failing || !m.UnavailableSince.IsZero() && p.passed(m.UnavailableSince.Add(p.deadline)) {
			p.grant(m)
		}
	}
}
