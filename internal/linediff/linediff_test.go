package linediff

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func numbered(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	return text.String()
}

func hosts(names ...string) string {
	var entries []string
	for _, name := range names {
		host, port, _ := strings.Cut(name, ":")
		entries = append(entries, fmt.Sprintf(`{"host":%q,"http":{"a":1,"b":2,"c":3,"port":%q}}`, host, port))
	}
	return "[" + strings.Join(entries, ",") + "]"
}

func TestOf(t *testing.T) {
	long := numbered(200)
	for name, c := range map[string]struct{ live, desired, want string }{
		"short values":     {`"a"`, `"b"`, ""},
		"a hidden value":   {`"(hidden)"`, quoted(long), ""},
		"different sorts":  {`"a\nb"`, `["a"]`, ""},
		"a value cut off":  {`"a\nb…`, `"a"`, ""},
		"an absent text":   {"", `"a\nb\n"`, "@@ -0,0 +1,2 @@|+a|+b"},
		"a last line feed": {`"a"`, `"a\n"`, "@@ -1,1 +1,2 @@| a|+"},
		"line 100": {quoted(strings.Replace(long, "line 100\n", "edited\n", 1)), quoted(long),
			"@@ -97,7 +97,7 @@| line 97| line 98| line 99|-edited|+line 100| line 101| line 102| line 103"},
		"both ends": {quoted("first\n" + long), quoted(long + "last\n"),
			"@@ -1,4 +1,3 @@|-first| line 1| line 2| line 3|@@ -199,3 +198,4 @@| line 198| line 199| line 200|+last"},
		"an argument": {`["-a","-b","9"]`, `["-a","9"]`, `@@ -1,3 +1,2 @@| - -a|-- -b| - "9"`},
		"a fourth host": {hosts("a:x", "b:x", "c:x", "d:x"), hosts("a:x", "b:x", "c:x"),
			"@@ -16,9 +16,3 @@|     b: 2|     c: 3|     port: x|-- host: d|-  http:|-    a: 1|-    b: 2|-    c: 3|-    port: x"},
		"a new host before an edited one": {hosts("d:x", "a:z"), hosts("a:x"),
			"@@ -1,12 +1,6 @@|-- host: d|-  http:|-    a: 1|-    b: 2|-    c: 3|-    port: x| - host: a|   http:|     a: 1|     b: 2|     c: 3|-    port: z|+    port: x"},
	} {
		if got := strings.ReplaceAll(Of(c.live, c.desired), "\n", "|"); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestClippedKeepsEachChangeInALongLine(t *testing.T) {
	filler := strings.Repeat("é", 3000)
	live, desired := quoted(filler+"ONE"+filler+"TWO"+filler), quoted(filler+"111"+filler+"222"+filler)
	got := Clipped(live, desired)
	for _, want := range []string{"éONEé", "éTWOé", "é111é", "é222é", "-…é", "é…é"} {
		if !strings.Contains(got, want) || len(got) > 1200 {
			t.Fatalf("no %s, or too much, in %s", want, got)
		}
	}
	if strings.Contains(Of(live, desired), "…") {
		t.Error("the whole diff is clipped")
	}
}

func TestACutSaysSo(t *testing.T) {
	diff := Of("", quoted(numbered(20)+strings.Repeat("é", 400)))
	for limit := range len(diff) {
		if got := Cut(diff, limit); !strings.Contains(got, "… cut here") || len(got) > limit+40 || !utf8.ValidString(got) {
			t.Fatalf("at %d: %s", limit, got)
		}
	}
	if got, want := Cut("@@\n+a\n+b\n+c", 6), "@@\n+a\n… cut here; lines left out: 2"; got != want {
		t.Errorf("got %q", got)
	}
}
