package chartsource

import (
	"net/url"
	"reflect"
	"strings"
	"testing"
)

func TestAllowlist(t *testing.T) {
	for _, c := range []struct{ regex, allowed, refused string }{
		{"", "", "https://charts.example.com/"},
		{".*", "https://a.test/x http://b.test", ""},
		{"https://", "https://a.test/x", "http://a.test/x"},
		{
			"https://charts.example.com",
			"https://charts.example.com https://charts.example.com/a/index.yaml https://charts.example.com:8443/ https://me@charts.example.com/",
			"https://charts.example.com.evil.test/ https://charts.example.com@evil.test/ https://charts.example.com:x@evil.test/ " +
				"https://charts.example.community/ https://charts-example.com/ http://charts.example.com/ " +
				"https://evil.test/https://charts.example.com https://evil.test/?https://charts.example.com",
		},
		{`charts\.example\.com`, "", "https://charts.example.com/"},
		{`https://a\.test|https://b\.test`, "https://a.test/ https://b.test/", "https://evil.test/https://b.test"},
		{`https://a\.test|https://a\.test\.example`, "https://a.test.example/", "https://a.test.evil/"},
		{`https://a\.test:443`, "https://a.test:443/", "https://a.test:4430/"},
		{`https://.*\.example\.com/`, "https://a.example.com/x", "https://evil.test/a.example.com/x https://a.example.com.evil.test/"},
		{`.*example\.com.*`, "https://a.example.com/x", "https://evil.test/example.com"},
		{`^https://a\.test/stable$`, "https://a.test/stable/index.yaml", "https://a.test/stable2/x https://a.test/stable/../x https://a.test/stable/%2e%2e/x"},
		{`\Qhttps://a.test\E/[a-z.]+/`, "https://a.test/b.c/x", "https://a.test/x"},
	} {
		list, err := newAllowlist(c.regex)
		check(t, err)
		for want, urls := range map[bool]string{true: c.allowed, false: c.refused} {
			for raw := range strings.FieldsSeq(urls) {
				u, err := url.Parse(raw)
				check(t, err)
				if list.allows(addressOf(u)) != want {
					t.Errorf("%q allows %s: want %t", c.regex, raw, want)
				}
			}
		}
	}
}

func TestCredentialsFromSecret(t *testing.T) {
	got, err := CredentialsFromSecret(map[string][]byte{
		"username": []byte("reader\n"), "password": []byte(" p \n"), "cacerts": []byte("ca"), "ssh-privatekey": []byte("key"),
		"known_hosts": []byte("hosts"), "insecureSkipVerify": []byte("true\n"), "basicHTTP": []byte("True"),
	})
	check(t, err)
	want := Credentials{"reader", " p ", []byte("ca"), []byte("key"), []byte("hosts"), true, true}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, err := CredentialsFromSecret(map[string][]byte{"basicHTTP": []byte(password)}); err == nil || err.Error() != "basicHTTP must be true or false" {
		t.Errorf("got %v", err)
	}
}

func TestPathCredentials(t *testing.T) {
	byPath, err := PathCredentialsFromSecret(map[string][]byte{pathsKey: []byte(`
./apps/web/: {username: exact, password: 0123, caBundle: Y2E=, sshPrivateKey: a2V5, insecureSkipVerify: true, basicHTTP: "true"}
apps/*: {username: first}
apps/d*: {username: second}
.: {username: root}
`)})
	check(t, err)
	want := Credentials{"exact", "0123", []byte("ca"), []byte("key"), nil, true, true}
	if got := byPath["./apps/web/"]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	access := Access{ByPath: byPath, Default: Credentials{Username: "default"}}
	for dir, want := range map[string]string{"apps/web": "exact", "apps/db": "first", ".": "root", "apps/web/sub": "default"} {
		if got := access.credentialsFor(dir).Username; got != want {
			t.Errorf("%s: got %s, want %s", dir, got, want)
		}
	}
	for _, text := range []string{"a: " + password, "a: {password: *" + password + "}", "a: {caBundle: " + password + "}", `"[": {}`} {
		if _, err := PathCredentialsFromSecret(map[string][]byte{pathsKey: []byte(text)}); err == nil || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if _, err := PathCredentialsFromSecret(nil); err == nil {
		t.Error("a Secret without the key was accepted")
	}
}
