package chartsource

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"net/url"
	"path"
	"slices"
	"strings"
)

// archiveChart is a chart in an archive at a URL.
type archiveChart struct {
	url *url.URL
	// dir is the chart's folder in the archive. If it is empty, the chart is looked for.
	dir string
	// checksum is in hexadecimal. Its length tells the algorithm.
	checksum string
	// checksums is a file that lists the checksum.
	checksums *url.URL
}

var (
	archiveFormats = []string{"tgz", "tar.gz", "tar", "zip", "tbz2", "tar.bz2", "txz", "tar.xz", "false"}
	// hashes is keyed by the number of hexadecimal digits.
	hashes = map[int]struct {
		name  string
		start func() hash.Hash
	}{32: {"md5", md5.New}, 40: {"sha1", sha1.New}, 64: {"sha256", sha256.New}, 128: {"sha512", sha512.New}}
)

func parseArchiveURL(raw string) (origin, error) {
	location, dir, query := splitSource(strings.TrimPrefix(strings.TrimPrefix(raw, "https::"), "http::"))
	u, err := parseHTTPURL(location, "helm.chart must be a folder in the repository, a chart in helm.repo, or an https://, http://, oci:// or git:: URL")
	if err != nil {
		return nil, err
	}
	c := &archiveChart{url: u, dir: dir}
	// The other parameters keep their order and spelling, since they may be signed.
	var kept []string
	for parameter := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(parameter, "=")
		if plain, err := url.QueryUnescape(value); err == nil {
			value = plain
		}
		switch {
		case key == "checksum":
			if !c.setChecksum(value) {
				return nil, invalid(raw, "write checksum as md5:, sha1:, sha256: or sha512: and the hexadecimal digits, or as file: and an HTTP URL")
			}
		case key != "archive":
			kept = append(kept, parameter)
		case !slices.Contains(archiveFormats, value):
			return nil, invalid(raw, "archive must be tgz, tar, zip, tbz2 or txz")
		}
	}
	u.RawQuery = strings.Join(kept, "&")
	return c, nil
}

// splitSource splits location//dir?query.
func splitSource(raw string) (location, dir, query string) {
	location, query, _ = strings.Cut(raw, "?")
	start := 0
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		start = len(scheme) + len("://")
	}
	if before, after, ok := strings.Cut(location[start:], "//"); ok {
		location, dir = location[:start]+before, after
	}
	return location, dir, query
}

func (c *archiveChart) setChecksum(value string) (ok bool) {
	if file, isFile := strings.CutPrefix(value, "file:"); isFile {
		var err error
		c.checksums, err = parseHTTPURL(file, "")
		return err == nil
	}
	value = strings.ToLower(value)
	c.checksum = value[strings.Index(value, ":")+1:]
	return isChecksum(c.checksum) && (value == c.checksum || value == hashes[len(c.checksum)].name+":"+c.checksum)
}

func isChecksum(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && hashes[len(text)].start != nil
}

func (c *archiveChart) String() string { return display(c.url) }

func (c *archiveChart) pin() string {
	if c.checksum == "" {
		return ""
	}
	return fmt.Sprintf("archived chart %q %q %s", display(c.url), c.dir, c.checksum)
}

func (c *archiveChart) fetch(ctx context.Context, d *download) ([]byte, error) {
	want, err := c.wantedChecksum(ctx, d)
	if err != nil {
		return nil, err
	}
	archive, err := d.getFile(ctx, c.url)
	if err != nil {
		return nil, err
	}
	if want != "" {
		sum := hashes[len(want)].start()
		_, _ = sum.Write(archive)
		if got := hex.EncodeToString(sum.Sum(nil)); got != want {
			return nil, fmt.Errorf("%w: the checksum is %s, not %s; find out why the archive changed before you update it", ErrDamaged, got, want)
		}
	}
	return extractChart(archive, c.dir, d.limits.UnpackedBytes)
}

// wantedChecksum reads a file of checksums in the form that sha256sum writes.
func (c *archiveChart) wantedChecksum(ctx context.Context, d *download) (string, error) {
	if c.checksums == nil {
		return c.checksum, nil
	}
	text, err := d.getFile(ctx, c.checksums)
	if err != nil {
		return "", err
	}
	name := path.Base(c.url.Path)
	for line := range strings.Lines(string(text)) {
		sum, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if isChecksum(sum) && (file == "" || path.Base(strings.TrimLeft(file, " *")) == name) {
			return strings.ToLower(sum), nil
		}
	}
	return "", fmt.Errorf("%w: %s has no checksum for %s; add a line as sha256sum writes it", ErrNotFound, display(c.checksums), name)
}
