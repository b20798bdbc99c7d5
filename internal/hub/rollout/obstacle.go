package rollout

import (
	"cmp"
	"time"

	"github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Obstacle is what keeps a change from one cluster.
type Obstacle struct {
	Reason v1alpha1.WaitReason
	// WaitsFor completes the sentence "The change waits for".
	WaitsFor string
}

// Pause is the obstacle of a paused cluster, bundle or GitRepo.
var Pause = Obstacle{v1alpha1.WaitPause, "the pause to end"}

// WindowObstacle describes closed windows, from what Open says of them.
func WindowObstacle(opens time.Time, malformed error) Obstacle {
	if malformed != nil {
		return Obstacle{v1alpha1.WaitValidWindow, "a valid maintenance window (" + clip(malformed.Error(), maxMessage) + ")"}
	}
	return Obstacle{v1alpha1.WaitWindow, "a maintenance window, which opens at " + opens.Format(time.RFC3339)}
}

func (p *pass) obstacles() map[string]Obstacle {
	obstacles := map[string]Obstacle{}
	for _, m := range p.members {
		switch m.standing {
		case unlisted:
			obstacles[m.Name] = Obstacle{v1alpha1.WaitRollout, "a partition that lists this cluster"}
		case doubted:
			obstacles[m.Name] = Obstacle{v1alpha1.WaitTargets, "an answer to what this cluster should get (" + clip(cmp.Or(m.Doubt, m.unplaced), maxMessage) + ")"}
		case paused:
			obstacles[m.Name] = Pause
		case withheld:
			obstacles[m.Name] = Obstacle{cmp.Or(m.WithheldFor, v1alpha1.WaitDependency), clip(m.Withheld, maxMessage)}
		case closed, misplanned:
			obstacles[m.Name] = WindowObstacle(m.opens, m.windowErr)
		default:
		}
	}
	return obstacles
}
