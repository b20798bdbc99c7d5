package bundle

import "testing"

func TestNamesAreFleets(t *testing.T) {
	for text, want := range map[string]string{
		"shop/apps/web":    "shop-apps-web",
		"shop/apps/My_App": "shop-apps-my-app-eb192234",
		"shop/v1.2":        "shop-v1-2-04f43446",
		"shop/clusters/production/europe-west/monitoring/prometheus": "shop-clusters-production-europe-west-monitoring-5c5ea",
		"-": "336d5ebc5436534e61d16e63",
	} {
		if got := normalName(text); got != want || normalName(got) != got {
			t.Errorf("%q: got %q and then %q, want %q", text, got, normalName(got), want)
		}
	}
}
