package artifact

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// The PAX records of an entry that is not whole: its state, and what stands in for its content.
const (
	stateRecord = "PLUMBLINE.state"
	noteRecord  = "PLUMBLINE.note"
)

func writeTree(files []bundle.ExcerptFile) ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, file := range files {
		header, content := headerOf(file)
		err := w.WriteHeader(header)
		if err == nil {
			_, err = w.Write(content)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot pack %q: %w", file.Path, err)
		}
	}
	err := w.Close()
	return layer.Bytes(), err
}

func headerOf(file bundle.ExcerptFile) (_ *tar.Header, content []byte) {
	h := &tar.Header{Name: file.Path, Typeflag: tar.TypeReg, Mode: 0o644, Format: tar.FormatPAX}
	switch file.Type {
	case fs.ModeDir:
		h.Name, h.Typeflag, h.Mode = file.Path+"/", tar.TypeDir, 0o755
	case fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
	}
	switch {
	case file.State != "":
		h.PAXRecords = map[string]string{stateRecord: string(file.State), noteRecord: string(file.Data)}
	case file.Type == fs.ModeSymlink:
		h.Linkname = string(file.Data)
	default:
		h.Size, content = int64(len(file.Data)), file.Data
	}
	return h, content
}

// readTree returns files whose content is part of layer, so that none can claim more memory than the layer has.
func readTree(layer []byte) (files []bundle.ExcerptFile, err error) {
	rest := bytes.NewReader(layer)
	for r := tar.NewReader(rest); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, malformed("its files: %w", err)
		}
		file := bundle.ExcerptFile{Path: h.Name, State: bundle.FileState(h.PAXRecords[stateRecord])}
		switch h.Typeflag {
		case tar.TypeDir:
			file.Path, file.Type = strings.TrimSuffix(h.Name, "/"), fs.ModeDir
		case tar.TypeSymlink:
			file.Type, file.Data = fs.ModeSymlink, []byte(h.Linkname)
		case tar.TypeReg:
			if h.Size > int64(rest.Len()) {
				return nil, malformed("the file %q is cut short", h.Name)
			}
			file.Data = layer[len(layer)-rest.Len():][:h.Size:h.Size]
		default:
			return nil, malformed("%q is neither a file, a folder nor a link", h.Name)
		}
		if file.State != "" {
			file.Data = []byte(h.PAXRecords[noteRecord])
		}
		files = append(files, file)
	}
}
