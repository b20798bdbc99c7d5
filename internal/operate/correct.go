package operate

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// Correction is a request to correct, on its way to the agents.
type Correction struct {
	id string
	// from is the preview that it goes by.
	from Preview
	// asked holds the deployments that were asked, and troubles says why others were not.
	asked    []Reach
	troubles []string
	result   Result
}

// Correct asks the agents to restore the recorded values of the objects in the preview, once. An agent leaves
// an object alone if it has been edited since. A deployment that cannot act now is not asked to act later.
func Correct(ctx context.Context, c client.Client, p Preview, reason string) (*Correction, error) {
	if !slices.ContainsFunc(p.Reaches, func(r Reach) bool { return r.deployment.Name != "" }) && !p.FromSums {
		return nil, undeployed(p.Target)
	}
	correction := &Correction{id: strings.ToLower(rand.Text()[:12]), from: p}
	var owners []Target
	targets := map[Target][]api.CorrectionTarget{}
	for _, r := range p.Concerns(api.ActionCorrect) {
		if obstacle := r.Obstacle(api.ActionCorrect); obstacle != "" {
			correction.troubles = append(correction.troubles, fmt.Sprintf("%s is not corrected: %s", r, obstacle))
			continue
		}
		if targets[r.owner] == nil {
			owners = append(owners, r.owner)
		}
		targets[r.owner] = append(targets[r.owner], r.edits)
		correction.asked = append(correction.asked, r)
	}
	if len(owners) == 0 {
		return correction, correction.nothingToAsk(p)
	}
	stamp, err := Stamp(ctx, c, reason)
	if err != nil {
		return nil, err
	}
	for i, owner := range owners {
		r := api.ActionRequest{Action: api.ActionCorrect, Request: stamp, Correction: &api.Correction{ID: correction.id, Targets: withinBounds(targets[owner])}}
		if err := putCorrection(ctx, c, owner, r); err != nil && i == 0 {
			return nil, err
		} else if err != nil {
			correction.troubles = append(correction.troubles, err.Error())
			correction.asked = slices.DeleteFunc(correction.asked, func(r Reach) bool { return r.owner == owner })
		}
	}
	return correction, nil
}

func undeployed(t Target) error {
	where := ""
	if t.Cluster != "" {
		where = " on cluster " + t.Cluster
	}
	return &RefusedError{Missing: true, Message: fmt.Sprintf("nothing is deployed for %s%s from namespace %s; check the names, the namespace, and that the cluster has joined", t, where, t.Namespace)}
}

func (c *Correction) nothingToAsk(p Preview) error {
	switch {
	case len(c.troubles) > 0:
	case p.Object != "":
		return refuse("%s lists no drift of %s; check the kind, the namespace and the name", p.Target, p.Object)
	case p.FromSums:
		return refuse("the hub's sums show no drift of %s", p.Target.Where())
	default:
		c.result.did("%s has no drift to correct", p.Target)
	}
	return nil
}

// withinBounds drops the digests of single objects from a large request. Each deployment is then corrected in full or not at all.
func withinBounds(targets []api.CorrectionTarget) []api.CorrectionTarget {
	if request.CountEdits(targets) <= request.MaxEdits {
		return targets
	}
	for i := range targets {
		if targets[i].All != "" {
			targets[i].Objects = nil
		}
	}
	return targets
}

func putCorrection(ctx context.Context, c client.Client, owner Target, r api.ActionRequest) error {
	return retry.RetryOnConflict(conflicts, func() error {
		var object client.Object = &api.GitRepo{}
		if owner.Kind == Bundle {
			object = &api.Bundle{}
		}
		if err := get(ctx, c, owner, object); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
		request.PutCorrection(object, r)
		if err := c.Patch(ctx, object, patch, client.FieldOwner(request.Manager)); err != nil {
			return fmt.Errorf("changing %s: %w", owner, err)
		}
		return nil
	})
}

// Await collects the agents' answers. It fails unless every edit was undone. With no patience it only says what was asked.
func (c *Correction) Await(ctx context.Context, reader client.Reader, patience time.Duration) (Result, error) {
	// Running out of time only leaves some unanswered.
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		if c.from.FromSums {
			c.collectFromSums(ctx, reader)
		} else {
			c.asked = slices.DeleteFunc(c.asked, func(r Reach) bool { return c.collect(ctx, reader, r) })
		}
		return len(c.asked) == 0, nil
	})
	for _, r := range c.asked {
		if patience == 0 {
			c.result.did("%s is asked to correct its drift", r)
		} else {
			c.troubles = append(c.troubles, fmt.Sprintf("%s has not answered within %s; check that its agent, and the hub if there is one, are running and up to date. "+
				"The request stands for an hour, and undoes no later edit", r, patience))
		}
	}
	if len(c.troubles) > 0 {
		return c.result, refuse("%s", strings.Join(c.troubles, "\n"))
	}
	return c.result, nil
}

// collect reports whether the agent has answered. A failed read is tried again.
func (c *Correction) collect(ctx context.Context, reader client.Reader, r Reach) bool {
	var d api.BundleDeployment
	if ctx.Err() != nil || reader.Get(ctx, r.deployment, &d) != nil {
		return false
	}
	i := slices.IndexFunc(d.Status.Corrections, func(answer api.CorrectionResult) bool { return answer.ID == c.id })
	if i < 0 {
		return false
	}
	answer := d.Status.Corrections[i]
	if answer.Restored == 1 {
		c.result.did("%s: 1 object is restored", r)
	} else if answer.Restored > 1 {
		c.result.did("%s: %d objects are restored", r, answer.Restored)
	}
	if trouble := troubleOf(answer); trouble != "" {
		c.troubles = append(c.troubles, fmt.Sprintf("%s: %s", r, trouble))
	}
	return true
}

// collectFromSums stands in for the answers where the user may not read them.
func (c *Correction) collectFromSums(ctx context.Context, reader client.Reader) {
	now, err := ReadPreview(ctx, reader, c.from.Target, "")
	if err != nil {
		return // It is tried again.
	}
	c.asked = slices.DeleteFunc(c.asked, func(r Reach) bool {
		i := slices.IndexFunc(now.Reaches, func(other Reach) bool { return other.deployment == r.deployment })
		switch {
		case i < 0 || now.Reaches[i].Drifted == 0 && !now.Reaches[i].Offline:
			c.result.did("%s: the hub's sums no longer show its drift", r)
		case now.Reaches[i].edits.All != r.edits.All:
			c.troubles = append(c.troubles, fmt.Sprintf("%s: its drift has changed, and has not ended; look again", r))
		default:
			return false
		}
		return true
	})
}

func troubleOf(answer api.CorrectionResult) string {
	switch answer.Outcome {
	case api.CorrectionDone:
		return ""
	case api.CorrectionOutdated:
		return "the drift has changed since it was shown, and what changed was left alone; look again"
	case api.CorrectionPaused:
		return "it is paused, perhaps by its fleet.yaml, which stops corrections; resume it first"
	case api.CorrectionExpired:
		return "the agent finds the request more than an hour old; check both clocks"
	default:
		return "the correction failed: " + answer.Message
	}
}
