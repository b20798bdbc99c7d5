package cli

import (
	"math"
	"testing"

	"k8s.io/client-go/rest"
)

func TestCopiesOfAConfigShareOneRate(t *testing.T) {
	config := &rest.Config{}
	if err := (&rateFlags{qps: 0.001, burst: 2}).limit(config); err != nil {
		t.Fatal(err)
	}
	for i, want := range []bool{true, true, false} {
		if got := rest.CopyConfig(config).RateLimiter.TryAccept(); got != want {
			t.Errorf("request %d: accepted is %t", i+1, got)
		}
	}
}

func TestBadRatesAreRefused(t *testing.T) {
	for _, flags := range []rateFlags{{qps: -1, burst: 1}, {qps: float32(math.NaN()), burst: 1}, {qps: 1}} {
		if flags.limit(&rest.Config{}) == nil {
			t.Errorf("%+v is accepted", flags)
		}
	}
}
