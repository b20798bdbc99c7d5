package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
)

// liftHelmsLimit leaves the size of a chart to the Loader's own limit, which users can raise.
var liftHelmsLimit = sync.OnceFunc(func() { archive.MaxDecompressedChartSize = math.MaxInt64 / 2 })

// fitsUnpacked counts an archive's files against the limit before any is held in memory. Helm
// reports an archive that is damaged.
func (l *Loader) fitsUnpacked(place string, data []byte) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil //nolint:nilerr // See above.
	}
	stream := &io.LimitedReader{R: unzipped, N: 2 * l.MaxBytes} // Headers can be large, and are not files.
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		switch {
		case stream.N <= 0:
			return l.count(place, l.MaxBytes)
		case err != nil:
			return nil //nolint:nilerr // See above.
		}
		if err := l.count(place, min(header.Size, l.MaxBytes)); err != nil {
			return err
		}
	}
}

// parsedByHelm are the files that Helm's loader reads as YAML.
var parsedByHelm = []string{chartFile, "Chart.lock", "requirements.yaml", "requirements.lock", valuesFile}

// checkYAML reads a file before Helm does, which gives a syntax error no line and lets aliases of
// long strings grow without bound. It drops what comes before the content, and returns warnings of
// what Helm reads in a surprising way.
func (l *Loader) checkYAML(place string, file *archive.BufferedFile) (warnings []error, err error) {
	if !slices.ContainsFunc(parsedByHelm, func(name string) bool { return strings.EqualFold(name, file.Name) }) {
		return nil, nil
	}
	documents, err := l.Budget.Parse(path.Join(place, file.Name), file.Data)
	for _, document := range documents {
		document.Lenient, document.AnyScalar = true, true
		if _, err := document.Value(); err != nil {
			return nil, err
		}
		warnings = slices.Concat(warnings, document.Warnings, document.RespelledVersions())
	}
	if len(documents) > 0 && file.Name != valuesFile { // Helm would take an empty first document for the whole file.
		lines := bytes.SplitAfterN(file.Data, []byte("\n"), documents[0].Line())
		file.Data = lines[len(lines)-1]
	}
	return warnings, err
}
