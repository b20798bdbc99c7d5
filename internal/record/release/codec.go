package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"

	helm "helm.sh/helm/v4/pkg/release/v1"
)

// ErrTooLarge means that a release does not fit into a Secret.
var ErrTooLarge = errors.New("the release is larger than the 1 MiB that Helm can store, so the helm program does not see this revision")

var errUnreadable = errors.New("it does not hold a Helm release that can be read")

// maxUnpacked keeps a crafted record from exhausting memory.
const maxUnpacked = 256 << 20

// Encode returns a release as Helm stores it: JSON, gzipped, in base64. Helm's own storage driver
// is not used, because it brings SQL drivers and every typed client into the binary.
func Encode(release *helm.Release) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(w).Encode(release), w.Close()); err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), nil
}

// Decode reverses Encode. The result has an Info and a Chart with Metadata.
func Decode(encoded []byte) (*helm.Release, error) {
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil {
		return nil, errUnreadable
	}
	var release helm.Release
	if json.NewDecoder(io.LimitReader(r, maxUnpacked)).Decode(&release) != nil || release.Info == nil || release.Chart == nil || release.Chart.Metadata == nil {
		return nil, errUnreadable
	}
	return &release, nil
}
