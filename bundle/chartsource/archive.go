package chartsource

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	chartFile = "Chart.yaml"
	gzipMagic = "\x1f\x8b"
	// headerBytes is what each file costs beside its content.
	headerBytes = 512
)

// visitor is given each entry of an archive but its folders. The name is clean and relative.
type visitor func(name string, info fs.FileInfo, content io.Reader) error

// walk reads an archive to its end. It tells the format from the first bytes.
func walk(archive []byte, limit int64, visit visitor) error {
	read := walkTar
	if bytes.HasPrefix(archive, []byte("PK\x03\x04")) {
		read = walkZip
	}
	err := read(archive, &boundedReader{left: limit, err: tooLarge("the unpacked archive", limit, "--max-chart-size")}, visit)
	if err != nil && !errors.Is(err, ErrLimit) && !errors.Is(err, ErrInvalid) {
		return fmt.Errorf("%w: not a whole tgz, tar, tar.bz2, tar.xz or zip archive (%w); check the URL, and look for a sign-in page in the way", ErrDamaged, err)
	}
	return err
}

func walkTar(archive []byte, stream *boundedReader, visit visitor) (err error) {
	stream.from = bytes.NewReader(archive)
	switch {
	case bytes.HasPrefix(archive, []byte(gzipMagic)):
		if stream.from, err = gzip.NewReader(stream.from); err != nil {
			return err
		}
	case bytes.HasPrefix(archive, []byte("BZh")):
		stream.from = bzip2.NewReader(stream.from)
	case bytes.HasPrefix(archive, []byte(xzMagic)):
		if stream.from, err = newXZReader(archive); err != nil {
			return err
		}
	case !bytes.HasSuffix(archive, make([]byte, headerBytes)):
		return io.ErrUnexpectedEOF // A tar that is cut between two files would read as whole.
	}
	// A sparse file is larger than its part of the stream, so sizes are counted as well.
	left := stream.left
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // The checksum comes last.
			return err
		}
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if left -= header.Size; left < 0 {
			return stream.err
		}
		if header.Typeflag == tar.TypeLink {
			header.Typeflag = tar.TypeSymlink // FileInfo would call a hard link an empty file.
		}
		if err := visit(entryName(header.Name), header.FileInfo(), entries); err != nil {
			return err
		}
	}
}

func walkZip(archive []byte, stream *boundedReader, visit visitor) error {
	entries, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	for _, entry := range entries.File {
		if entry.FileInfo().IsDir() {
			continue
		}
		if stream.left -= headerBytes; stream.left < 0 || entry.UncompressedSize64 > uint64(stream.left) {
			return stream.err
		}
		content, err := entry.Open()
		if err != nil {
			return err
		}
		stream.from = content
		err = visit(entryName(entry.Name), entry.FileInfo(), stream)
		_, restErr := io.Copy(io.Discard, stream) // The checksum comes last.
		if err := cmp.Or(err, restErr, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func entryName(name string) string { return cleanPath(strings.ReplaceAll(name, `\`, "/")) }

// checkArchive makes sure that a packaged chart is whole before it is cached.
func checkArchive(archive []byte, limit int64) error {
	if !bytes.HasPrefix(archive, []byte(gzipMagic)) {
		return fmt.Errorf("%w: the chart is not a .tgz archive; look for a sign-in page in the way", ErrDamaged)
	}
	_, err := findChart(archive, "", limit)
	return err
}

// findChart returns the folder, ending in a slash, of the one chart nearest to the archive's top.
// If pattern is not empty, the folder must match it.
func findChart(archive []byte, pattern string, limit int64) (string, error) {
	var dirs []string
	err := walk(archive, limit, func(name string, _ fs.FileInfo, _ io.Reader) error {
		dir, file := path.Split(name)
		if matches, _ := path.Match(cleanPath(pattern), cleanPath(dir)); file == chartFile && (matches || pattern == "") {
			dirs = append(dirs, dir)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	depth := func(dir string) int { return strings.Count(dir, "/") }
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Or(depth(a)-depth(b), cmp.Compare(a, b)) })
	switch dirs = slices.Compact(dirs); {
	case len(dirs) == 0:
		return "", fmt.Errorf("%w: the archive has no %s; check the URL", ErrNotFound, path.Join(pattern, chartFile))
	case len(dirs) > 1 && depth(dirs[0]) == depth(dirs[1]):
		return "", fmt.Errorf("%w: the archive holds the charts %q and %q; add // and one of the folders to the URL", ErrInvalid, dirs[0], dirs[1])
	}
	return dirs[0], nil
}

// extractChart turns the chart in any archive into one that Helm loads.
func extractChart(archive []byte, pattern string, limit int64) ([]byte, error) {
	dir, err := findChart(archive, pattern, limit)
	if err != nil {
		return nil, err
	}
	out := newPacker()
	err = walk(archive, limit, func(name string, info fs.FileInfo, content io.Reader) error {
		rel, inChart := strings.CutPrefix(name, dir)
		switch {
		case !inChart || strings.HasPrefix(path.Base(name), "._"): // macOS adds these.
			return nil
		case !info.Mode().IsRegular():
			return fmt.Errorf("%w: %q in the archive is a link or a special file; make the archive with helm package", ErrInvalid, name)
		}
		return out.add(rel, info.Size(), content)
	})
	if err != nil {
		return nil, err
	}
	return out.finish()
}

// packer writes a chart archive. The same files give the same bytes, whose digest a pin holds.
// It does not compress, because releases of Go compress differently.
type packer struct {
	archive bytes.Buffer
	gzip    *gzip.Writer
	tar     *tar.Writer
}

func newPacker() *packer {
	p := &packer{}
	p.gzip, _ = gzip.NewWriterLevel(&p.archive, gzip.NoCompression) // The level is valid.
	p.tar = tar.NewWriter(p.gzip)
	return p
}

func (p *packer) add(name string, size int64, content io.Reader) error {
	if err := p.tar.WriteHeader(&tar.Header{Name: "chart/" + name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(p.tar, content)
	return err
}

func (p *packer) finish() ([]byte, error) {
	err := errors.Join(p.tar.Close(), p.gzip.Close())
	return p.archive.Bytes(), err
}
