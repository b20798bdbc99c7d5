package bundle

import (
	"crypto/md5" //nolint:gosec // Fleet's names hold MD5 digits.
	"fmt"
	"regexp"
	"strings"
)

const maxName = 53

var (
	outsideName = regexp.MustCompile(`[^a-z0-9-]`)
	separators  = regexp.MustCompile(`[^a-z0-9]+`)
)

// normalName turns a path into the name that Fleet gives its bundle and release.
func normalName(text string) string {
	name := strings.ReplaceAll(text, "/", "-")
	if outsideName.MatchString(name) {
		name += "-" + md5Digits(name, 8)
	}
	name = strings.Trim(separators.ReplaceAllString(strings.ToLower(name), "-"), "-")
	switch {
	case name == "":
		return md5Digits(text, 24)
	case len(name) > maxName:
		return strings.TrimSuffix(name[:47], "-") + "-" + md5Digits(name, 5)
	}
	return name
}

func md5Digits(text string, count int) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(text)))[:count] //nolint:gosec // Not a security use.
}
