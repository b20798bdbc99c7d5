package hub

import (
	"context"
	"errors"
	"time"
)

var errPacking = errors.New("the bundle is being packed")

// packKey is equal for grants of one bundle that have the same artifact.
type packKey struct {
	commit, variant, pins string
	// generation is that of the GitRepo.
	generation int64
}

// packJobs makes one Bundle's artifacts in the background, because a few workers serve all Bundles.
// Only the Bundle's passes use it.
type packJobs struct {
	jobs map[packKey]*packJob
}

type packJob struct {
	asked  bool
	cancel context.CancelFunc
	// earlier is the failure of the attempt before, which stands during this one.
	earlier  error
	failures int

	// done is closed once the fields below are set.
	done   chan struct{}
	digest string
	err    error
	retry  time.Time
}

// get returns the digest that work gives, or its error, or errPacking if there is neither by the deadline.
// It calls ring when it is worth asking again.
func (j *packJobs) get(ctx context.Context, k packKey, deadline time.Time, ring func(), work func(context.Context) (string, error)) (string, error) {
	job := j.jobs[k]
	if job == nil || job.isOver(time.Time{}) && job.err != nil && !time.Now().Before(job.retry) {
		job = startPacking(ctx, job, ring, work)
		if j.jobs == nil {
			j.jobs = map[packKey]*packJob{}
		}
		j.jobs[k] = job
	} else {
		deadline = time.Time{} // A job that was slow once must not hold up every pass.
	}
	switch job.asked = true; {
	case job.isOver(deadline):
		return job.digest, job.err
	case job.earlier != nil:
		return "", job.earlier
	}
	return "", errPacking
}

func startPacking(ctx context.Context, failed *packJob, ring func(), work func(context.Context) (string, error)) *packJob {
	job := &packJob{done: make(chan struct{})}
	if failed != nil {
		job.earlier, job.failures = failed.err, failed.failures+1
	}
	ctx, job.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer job.cancel()
		if job.digest, job.err = work(ctx); job.err != nil {
			wait := refetchWait.After(job.failures + 1)
			job.retry = time.Now().Add(wait)
			time.AfterFunc(wait, ring)
		}
		close(job.done)
		ring()
	}()
	return job
}

// isOver waits for the job until a deadline, which may have passed.
func (job *packJob) isOver(deadline time.Time) bool {
	if wait := time.Until(deadline); wait > 0 {
		select {
		case <-job.done:
		case <-time.After(wait):
		}
	}
	select {
	case <-job.done:
		return true
	default:
		return false
	}
}

// sweep ends the jobs that nothing has asked for since the last sweep.
func (j *packJobs) sweep() {
	for k, job := range j.jobs {
		if !job.asked {
			job.cancel()
			delete(j.jobs, k)
		}
		job.asked = false
	}
}
