package cli

import (
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// rateFlags pace a daemon's requests. By default only its concurrency and the server's 429s do.
type rateFlags struct {
	qps   float32
	burst int
}

func (r *rateFlags) addFlags(flags *pflag.FlagSet) {
	flags.Float32Var(&r.qps, "qps", 0, "most requests a second to the API server (default: no limit)")
	flags.IntVar(&r.burst, "burst", 10, "requests that may go at once before --qps takes effect")
}

// limit gives config one limiter, which every client made from it shares.
func (r *rateFlags) limit(config *rest.Config) error {
	if !(r.qps >= 0) || r.burst < 1 {
		return errors.New("--qps must not be negative, and --burst must be positive")
	}
	if r.qps > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(r.qps, r.burst)
	}
	return nil
}
