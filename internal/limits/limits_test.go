package limits_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
	"github.com/plumbline-gitops/plumbline/internal/limits"
)

func allFlags() (*limits.Set, *pflag.FlagSet) {
	set, flags := &limits.Set{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	set.AddFlags(flags)
	set.Web.AddWebhookFlags(flags)
	return set, flags
}

func TestEveryLimitHasAFlag(t *testing.T) {
	set, flags := allFlags()
	flags.VisitAll(func(flag *pflag.Flag) {
		if err := flags.Set(flag.Name, map[string]string{"size": "77Mi", "int": "77", "duration": "77ns"}[flag.Value.Type()]); err != nil {
			t.Error(err)
		}
	})
	var check func(name string, v reflect.Value)
	check = func(name string, v reflect.Value) {
		if v.Kind() != reflect.Struct {
			if v.Int() != 77 && v.Int() != 77<<20 {
				t.Errorf("no flag sets %s", name)
			}
			return
		}
		for i := range v.NumField() {
			check(name+"."+v.Type().Field(i).Name, v.Field(i))
		}
	}
	check("Set", reflect.ValueOf(*set))
}

func TestNonsenseIsRefused(t *testing.T) {
	set, flags := allFlags()
	before := *set
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, text := range []string{"", "0", "-1", "-1s", "0s", "1.5", "64MB", "lots", "99999999999999999999", "9Ei"} {
			if err := flags.Set(flag.Name, text); err == nil || !strings.Contains(err.Error(), "want ") {
				t.Errorf("--%s=%s gives %v", flag.Name, text, err)
			}
		}
	})
	for name, text := range map[string]string{"max-file-size": "64m", "max-template-memory": "1Mi", "max-yaml-depth": "10001", "max-template-time": "30"} {
		if flags.Set(name, text) == nil {
			t.Errorf("--%s=%s is accepted", name, text)
		}
	}
	if *set != before {
		t.Errorf("a refused value was kept: %+v", set)
	}
}

func TestRateIsByAddressAndForAll(t *testing.T) {
	r := limits.NewRate(1) // One at once for an address, and so for all.
	if !r.Allow("192.0.2.1:1") || r.Allow("192.0.2.2:1") {
		t.Error("all addresses together are not held to their limit")
	}
	r = limits.NewRate(6)
	var got []bool
	for _, remote := range []string{"192.0.2.1:1", "192.0.2.1:2", "[::ffff:192.0.2.1]:3", "192.0.2.2:1", "[2001:db8::1]:1", "[2001:db8::2]:1", "[2001:db8:1::1]:1"} {
		got = append(got, r.Allow(remote))
	}
	if want := "[true false false true true false true]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"64Mi", "1G", "1.5Ki", "1000", "1e3", "64m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := bytesize.Parse(text)
		if err != nil {
			return
		}
		if again, err := bytesize.Parse(bytesize.String(n)); n < 1 || again != n || err != nil {
			t.Errorf("%q is %d, which is spelled %s and read as %d, %v", text, n, bytesize.String(n), again, err)
		}
	})
}
