package rollout

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/plumbline-gitops/plumbline/bundle"
)

const (
	defaultMaxNew          = 50
	defaultThreshold       = 200
	defaultPartitionSize   = "25%"
	defaultDeadlineSeconds = 600
	// A container without a readiness probe is ready between its crashes, so a moment of health proves nothing.
	defaultSoakSeconds = 30
)

// limits is a strategy with its defaults filled in, and its amounts worked out for one fleet.
type limits struct {
	unavailable, unfinishedPartitions, newClusters int
	soak, deadline                                 time.Duration
	countOffline                                   bool
}

// partition is a set of clusters that is updated before the next.
type partition struct {
	name    string
	members []*member
	// listed is set if the author chose its members, so that its place in the order means something.
	listed bool
	// strict makes it hold the next until all its online clusters are done, whatever its limit tolerates.
	strict bool
	// skipOffline lets the rollout pass it while all its clusters are offline.
	skipOffline        bool
	limit, unavailable int
	reached            bool
}

func limitsOf(s *bundle.RolloutStrategy, clusters, partitions int) (limits, error) {
	l := limits{
		newClusters:  max(1, ptr.Deref(s.MaxNew, defaultMaxNew)),
		soak:         soakOf(s),
		deadline:     time.Duration(ptr.Deref(s.ProgressDeadlineSeconds, defaultDeadlineSeconds)) * time.Second,
		countOffline: s.CountOffline,
	}
	var err error
	if l.unavailable, err = amount("maxUnavailable", s.MaxUnavailable, clusters, clusters); err != nil {
		return l, err
	}
	l.unfinishedPartitions, err = amount("maxUnavailablePartitions", s.MaxUnavailablePartitions, partitions, 0)
	return l, err
}

func soakOf(s *bundle.RolloutStrategy) time.Duration {
	var otherwise int32
	if len(s.Partitions) > 0 || s.AutoRollback {
		otherwise = defaultSoakSeconds
	}
	return time.Duration(ptr.Deref(s.MinReadySeconds, otherwise)) * time.Second
}

// amount is a share of total, as Fleet counts it: a percentage rounds down but is at least 1.
func amount(field string, value *intstr.IntOrString, total, otherwise int) (int, error) {
	if value == nil {
		return otherwise, nil
	}
	if value.Type == intstr.Int {
		return min(max(int(value.IntVal), 0), total), nil
	}
	digits, percent := strings.CutSuffix(value.StrVal, "%")
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("rolloutStrategy.%s: %q is neither a number nor a percentage such as 25%%", field, value.StrVal)
	}
	if percent {
		number = max(1, float64(total)*number/100)
	}
	return int(min(number, float64(total))), nil
}

// divide forms the partitions of members, which are sorted by name.
func divide(s *bundle.RolloutStrategy, members []*member) ([]*partition, error) {
	form := automaticPartitions
	if len(s.Partitions) > 0 {
		form = listedPartitions
	}
	partitions, err := form(s, members)
	if err != nil {
		return nil, err
	}
	// The default soak is no such request, or it would override every limit that a strategy gives.
	asksForProof := ptr.Deref(s.MinReadySeconds, 0) > 0 || s.AutoRollback
	for i, part := range partitions {
		field, limit := "maxUnavailable", s.MaxUnavailable
		if part.listed && s.Partitions[i].MaxUnavailable != nil {
			field, limit = fmt.Sprintf("partitions[%d].maxUnavailable", i), s.Partitions[i].MaxUnavailable
		}
		if part.limit, err = amount(field, limit, len(part.members), len(part.members)); err != nil {
			return nil, err
		}
		onlyListed := part.listed && limit == nil && !asksForProof
		part.strict = onlyListed || asksForProof
		part.skipOffline = onlyListed
		if part.name == "" {
			part.name = fmt.Sprintf("Partition %d", i+1)
		}
		for _, m := range part.members {
			m.partitions = append(m.partitions, i)
		}
	}
	return partitions, nil
}

// withRest adds a last partition for the members that are in none, if there are any.
func withRest(partitions []*partition, members []*member) []*partition {
	rest := &partition{name: "Unlisted"}
	for _, m := range members {
		if len(m.partitions) == 0 {
			m.partitions = []int{len(partitions)}
			rest.members = append(rest.members, m)
		}
	}
	if rest.limit = len(rest.members); rest.limit == 0 {
		return partitions
	}
	return append(partitions, rest)
}

func listedPartitions(s *bundle.RolloutStrategy, members []*member) ([]*partition, error) {
	partitions := make([]*partition, len(s.Partitions))
	placed := make(map[*member]bool, len(members))
	for i, listed := range s.Partitions {
		// Target.Match compiles its selector on each call, which would be most of a decision's cost.
		target, selector := listed.Target, labels.Everything()
		if target.ClusterSelector != nil {
			var err error
			if selector, err = metav1.LabelSelectorAsSelector(target.ClusterSelector); err != nil {
				return nil, fmt.Errorf("rolloutStrategy.partitions[%d].clusterSelector: %w", i, err)
			}
			target.ClusterSelector = &metav1.LabelSelector{}
		}
		partitions[i] = &partition{name: clip(listed.Name, maxName), listed: true}
		for _, m := range members {
			if !selector.Matches(labels.Set(m.Labels)) {
				continue
			}
			// The first partition that holds a cluster gives it its turn, so only a doubt up to there matters.
			match := target.Match(m.Cluster.Cluster)
			if doubt := match.Doubt(); doubt != nil && !placed[m] {
				m.unplaced = fmt.Sprintf("rolloutStrategy.partitions[%d]: %s", i, doubt)
			} else if !match.Yes() {
				continue
			}
			partitions[i].members = append(partitions[i].members, m)
			placed[m] = true
		}
	}
	return partitions, nil
}

func automaticPartitions(s *bundle.RolloutStrategy, members []*member) ([]*partition, error) {
	share := ptr.Deref(s.AutoPartitionSize, intstr.FromString(defaultPartitionSize))
	size, err := amount("autoPartitionSize", &share, len(members), 0)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	if threshold := ptr.Deref(s.AutoPartitionThreshold, defaultThreshold); size == 0 || threshold <= 0 || len(members) < threshold {
		return []*partition{{name: "All", members: members}}, nil
	}
	var partitions []*partition
	for chunk := range slices.Chunk(members, size) {
		partitions = append(partitions, &partition{members: chunk})
	}
	return partitions, nil
}
