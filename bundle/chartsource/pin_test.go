package chartsource

import (
	"bytes"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// pinned resolves a reference, and returns it with its pin.
func pinned(t *testing.T, f bundle.ChartFetcher, ref bundle.ChartRef) bundle.ChartRef {
	t.Helper()
	archive, version, err := bundle.Resolve(t.Context(), f, ref)
	check(t, err)
	ref.Pin = bundle.Pin{Version: version, Digest: bundle.ArchiveDigest(archive)}
	return ref
}

func TestAPinOutlastsANewRelease(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		access := accessTo(h.Server)
		access.Recheck = true
		h.publish(web(t, "1.0.0+a"))
		hub := fresh(t, access)
		ref := pinned(t, hub, h.ref("^1"))
		h.publish(web(t, "1.1.0"))
		if again := pinned(t, fresh(t, access), ref); again != ref || ref.Pin.Version != "1.0.0+a" {
			t.Errorf("%+v became %+v", ref.Pin, again.Pin)
		}

		before, other := pinned(t, hub, h.ref("1.1.0")), charttest.Package(t, "web", "1.1.0", map[string]string{"templates/a.yaml": "# other"})
		h.publish(other)
		if cached := pinned(t, hub, before); cached != before {
			t.Errorf("the cache gave %+v for %+v", cached.Pin, before.Pin)
		}
		if archive, err := hub.Fetch(t.Context(), h.ref("1.1.0")); err != nil || !bytes.Equal(archive, other.Archive) {
			t.Errorf("a version that was published again was not seen: %v", err)
		}
	})
}

func TestWhatLeavesNothingToPin(t *testing.T) {
	for ref, want := range map[bundle.ChartRef]bool{
		{Repo: "https://h", Chart: "web", Version: "1.2.0"}:             true,
		{Repo: "https://h", Chart: "web", Version: "1.2"}:               false,
		{Repo: "oci://h/web", Version: "latest"}:                        false,
		{Chart: "https://h/web.tgz"}:                                    false,
		{Chart: "git::https://h/a//web?ref=v1.2.0"}:                     false,
		{Chart: "git::https://h/a//web?ref=" + strings.Repeat("a", 40)}: true,
	} {
		if IsExact(ref) != want {
			t.Errorf("%s: want %t", ref, want)
		}
	}
}

func TestAPinHoldsAChartInGitToItsCommit(t *testing.T) {
	repo, first := chartRepo(t)
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	ref := bundle.ChartRef{Chart: "git::" + server.URL(repo) + "//charts/web"}
	old := pinned(t, fresh(t, Access{}), bundle.ChartRef{Chart: ref.Chart + "?ref=old"})
	ref.Pin = old.Pin
	if got := pinned(t, fresh(t, Access{}), ref); got.Pin != old.Pin || old.Pin.Version != first {
		t.Errorf("got %+v, want %+v at %s", got.Pin, old.Pin, first)
	}
}
