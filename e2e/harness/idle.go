package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Activity is what a daemon's metrics say about its work on one repository.
type Activity struct {
	// Polls counts the looks at git that have ended.
	Polls int
	// Busy counts the bundles that are being reconciled or are queued, and Retrying those with a retry scheduled.
	Busy, Retrying int
}

// AwaitIdle returns once a standalone agent has polled the repository that many times, and then
// has no busy bundle. Each of those polls began after the call, so it saw every earlier commit.
func (d *Daemon) AwaitIdle(t testing.TB, repo string, polls int) Activity {
	t.Helper()
	until := d.await(t, repo, func(Activity) bool { return true }).Polls + polls + 1 // One may be under way.
	d.await(t, repo, func(a Activity) bool { return a.Polls >= until })
	// A scrape reads its metrics in no fixed order, so only a later one surely shows the work that those polls brought.
	return d.await(t, repo, func(a Activity) bool { return a.Busy == 0 })
}

// AwaitForgotten returns once an agent no longer serves a repository.
func (d *Daemon) AwaitForgotten(t testing.TB, repo string) {
	t.Helper()
	Eventually(t, func() error {
		if _, err := readActivity(t.Context(), d.URL(t)+"/metrics", repo); !errors.Is(err, errNotServed) {
			return errors.Join(errors.New("the agent still serves "+repo), err)
		}
		return nil
	})
}

var errNotServed = errors.New("the metrics show no such repository")

func (d *Daemon) await(t testing.TB, repo string, accept func(Activity) bool) Activity {
	t.Helper()
	url := d.URL(t) + "/metrics"
	var activity Activity
	var unread error
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, Patience, true, func(context.Context) (bool, error) {
		if d.Exited() {
			return false, errors.New("the agent exited")
		}
		activity, unread = readActivity(t.Context(), url, repo)
		return unread == nil && accept(activity), nil
	})
	if err != nil {
		t.Fatalf("waiting for the agent to be idle, at %+v: %v", activity, errors.Join(err, unread))
	}
	return activity
}

func readActivity(ctx context.Context, url, repo string) (Activity, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return Activity{}, err
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Activity{}, err
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return Activity{}, err
	}
	sums := map[string]int{}
	for line := range strings.Lines(string(text)) {
		series, value, found := strings.Cut(line, fmt.Sprintf("repo=%q} ", repo))
		if !found {
			continue
		}
		number, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if err != nil {
			return Activity{}, err
		}
		name, _, _ := strings.Cut(series, "{")
		sums[name] += int(number)
	}
	busy, served := sums["plumbline_repo_busy_bundles"]
	if !served {
		return Activity{}, fmt.Errorf("%w: %s", errNotServed, repo)
	}
	return Activity{Polls: sums["plumbline_repo_fetches_total"], Busy: busy, Retrying: sums["plumbline_bundle_retrying"]}, nil
}
