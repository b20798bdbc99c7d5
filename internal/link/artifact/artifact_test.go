package artifact

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/plumbline-gitops/plumbline/bundle"
)

var chartRef = bundle.ChartRef{Repo: "https://charts.example", Chart: "web", Version: "1.x"}

func excerpt(manifest string) bundle.Excerpt {
	return bundle.Excerpt{
		Outline: bundle.Outline{Name: "shop-web", Dir: "web"},
		Files: []bundle.ExcerptFile{
			{Path: ".", Type: fs.ModeDir, State: "named"},
			{Path: "gone", State: "absent"},
			{Path: "web", Type: fs.ModeDir},
			{Path: "web/a.yaml", Data: []byte(manifest)},
			{Path: "web/caf\xe9 " + strings.Repeat("long", 50), Data: []byte{0, 0xff}},
			{Path: "web/link", Type: fs.ModeSymlink, Data: []byte("../gone")},
			{Path: "web/module", Type: fs.ModeDir, State: "unfetched", Data: []byte("no address")},
			{Path: "web/notes.txt", State: "named"},
		},
		Downloads: []bundle.Download{{ID: chartRef.ID(), Version: "1.2.0", Archive: []byte("a chart")}},
	}
}

// shelf is a Remote that notes what it is asked for.
type shelf struct {
	content map[string][]byte
	asked   []string
}

func (s *shelf) open(_ context.Context, digest string, _ bool) (io.ReadCloser, error) {
	if s.content[digest] == nil {
		return nil, errors.New("the hub is away")
	}
	s.asked = append(s.asked, digest)
	return io.NopCloser(bytes.NewReader(s.content[digest])), nil
}

func (s *shelf) put(all ...[]byte) {
	for _, content := range all {
		s.content[bundle.ArchiveDigest(content)] = content
	}
}

func (s *shelf) pack(t testing.TB, e bundle.Excerpt) Packed {
	t.Helper()
	p, err := Pack(e)
	if err != nil {
		t.Fatal(err)
	}
	s.put(append(slices.Clone(p.Blobs), p.Manifest)...)
	return p
}

func setUp(dir string) (*shelf, Puller) {
	s := &shelf{content: map[string][]byte{}}
	return s, Puller{Remote: s.open, Store: NewStore(dir, 1<<20), MaxBytes: 1 << 16}
}

func pull(t *testing.T, p Puller, digest string) *Pulled {
	t.Helper()
	pulled, err := p.Pull(t.Context(), digest)
	if err != nil {
		t.Fatal(err)
	}
	return pulled
}

// A hub must make the same bytes again after an upgrade, or every grant is renewed.
func TestPackingIsReproducible(t *testing.T) {
	hub, puller := setUp(t.TempDir())
	packed := hub.pack(t, excerpt("a: 1"))
	if want := "sha256:dbe8a7cdfe2af0b3b18430c08a74cfe0da3b781ab854ec703491f268e677b153"; packed.Digest != want {
		t.Errorf("the digest is %s, want %s", packed.Digest, want)
	}
	pulled := pull(t, puller, packed.Digest)
	same := func(a, b bundle.ExcerptFile) bool {
		return a.Path == b.Path && a.Type == b.Type && a.State == b.State && bytes.Equal(a.Data, b.Data)
	}
	if want := excerpt("a: 1"); !slices.EqualFunc(pulled.Excerpt.Files, want.Files, same) || !reflect.DeepEqual(pulled.Excerpt.Outline, want.Outline) {
		t.Errorf("pulled %+v", pulled.Excerpt)
	}
	if archive, version, err := pulled.Resolve(t.Context(), chartRef); string(archive) != "a chart" || version != "1.2.0" || err != nil {
		t.Errorf("the download is %q, %q, %v", archive, version, err)
	}
	if _, err := pulled.Fetch(t.Context(), bundle.ChartRef{Chart: "other"}); !errors.Is(err, ErrMalformed) {
		t.Errorf("a download that was not packed gives %v", err)
	}
}

func TestOnlyWhatChangedIsTransferred(t *testing.T) {
	dir := t.TempDir()
	hub, puller := setUp(dir)
	pull(t, puller, hub.pack(t, excerpt("a: 1")).Digest)

	next := hub.pack(t, excerpt("a: 2"))
	hub.asked = nil
	if _, err := puller.Cached(t.Context(), next.Digest); err == nil {
		t.Error("an artifact is cached before it was pulled")
	}
	pulled := pull(t, puller, next.Digest)
	if want := []string{next.Digest, bundle.ArchiveDigest(next.Blobs[1])}; !slices.Equal(hub.asked, want) {
		t.Errorf("asked for %v, want only the manifest and the tree, %v", hub.asked, want)
	}

	_, restartedAlone := setUp(dir)
	pull(t, restartedAlone, next.Digest)

	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if archive, err := pulled.Fetch(t.Context(), chartRef); string(archive) != "a chart" {
		t.Errorf("a download that left the cache is %q, %v", archive, err)
	}
}

func tarOf(t testing.TB, headers ...tar.Header) []byte {
	t.Helper()
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, h := range headers {
		if err := w.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
	}
	return layer.Bytes()
}

func TestABadArtifactIsRefused(t *testing.T) {
	root := tar.Header{Name: "./", Typeflag: tar.TypeDir}
	type change func(*shelf, *ocispec.Manifest)
	tree := func(layer []byte) change {
		return func(s *shelf, m *ocispec.Manifest) {
			s.put(layer)
			m.Layers[0] = content.NewDescriptorFromBytes(treeType, layer)
		}
	}
	config := func(text string) change {
		return func(s *shelf, m *ocispec.Manifest) {
			s.put([]byte(text))
			m.Config = content.NewDescriptorFromBytes(outlineType, []byte(text))
		}
	}
	for name, test := range map[string]struct {
		change change
		want   error
	}{
		"nothing wrong":      {func(*shelf, *ocispec.Manifest) {}, nil},
		"other bytes":        {func(s *shelf, m *ocispec.Manifest) { s.content[m.Layers[1].Digest.String()] = []byte("a CHART") }, ErrMalformed},
		"more than it says":  {func(_ *shelf, m *ocispec.Manifest) { m.Layers[1].Size = 2 }, ErrTooLarge},
		"past the limit":     {func(_ *shelf, m *ocispec.Manifest) { m.Layers[1].Size = 1 << 40 }, ErrTooLarge},
		"a large manifest":   {func(_ *shelf, m *ocispec.Manifest) { m.ArtifactType = strings.Repeat("x", maxManifestBytes) }, ErrTooLarge},
		"a negative size":    {func(_ *shelf, m *ocispec.Manifest) { m.Layers[1].Size = -1 }, ErrMalformed},
		"a path as a digest": {func(_ *shelf, m *ocispec.Manifest) { m.Layers[1].Digest = "sha256:../x" }, ErrMalformed},
		"an image":           {func(_ *shelf, m *ocispec.Manifest) { m.Config.MediaType = ocispec.MediaTypeImageConfig }, ErrMalformed},
		"no layers":          {func(_ *shelf, m *ocispec.Manifest) { m.Layers = nil }, ErrMalformed},
		"an unknown layer":   {func(_ *shelf, m *ocispec.Manifest) { m.Layers[1].MediaType = "text/plain" }, ErrMalformed},
		"no JSON":            {config("{"), ErrMalformed},
		"another bundle":     {config(`{"name":"other","dir":"web"}`), ErrMalformed},
		"a folder outside":   {config(`{"name":"shop-web","dir":"../web"}`), ErrMalformed},
		"no tar":             {tree([]byte("text")), ErrMalformed},
		"no files":           {tree(make([]byte, 1024)), ErrMalformed},
		"a path outside":     {tree(tarOf(t, root, tar.Header{Name: "../a"})), ErrMalformed},
		"a repeated file":    {tree(tarOf(t, root, tar.Header{Name: "a"}, tar.Header{Name: "a"})), ErrMalformed},
		"a file in a file":   {tree(tarOf(t, root, tar.Header{Name: "a"}, tar.Header{Name: "a/b"})), ErrMalformed},
		"a hard link":        {tree(tarOf(t, root, tar.Header{Name: "a", Typeflag: tar.TypeLink})), ErrMalformed},
		"a file cut short":   {tree(tarOf(t, root, tar.Header{Name: "a", Size: 1 << 32})), ErrMalformed},
		"an unknown state":   {tree(tarOf(t, root, tar.Header{Name: "a", PAXRecords: map[string]string{stateRecord: "new"}})), ErrMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			hub, puller := setUp(t.TempDir())
			var manifest ocispec.Manifest
			if err := json.Unmarshal(hub.pack(t, excerpt("a: 1")).Manifest, &manifest); err != nil {
				t.Fatal(err)
			}
			test.change(hub, &manifest)
			text, _ := json.Marshal(manifest)
			hub.put(text)
			pulled, err := puller.Pull(t.Context(), bundle.ArchiveDigest(text))
			if err == nil {
				_, err = pulled.Bundle("shop-web", bundle.Repo{}, nil)
			}
			if !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestAStoreSaysWhenItCannotHoldAnArtifact(t *testing.T) {
	hub, _ := setUp("")
	packed := hub.pack(t, excerpt("a: 1"))
	if err := NewStore(t.TempDir(), 1<<20).Put(packed); err != nil {
		t.Error(err)
	}
	if err := NewStore(t.TempDir(), 1000).Put(packed); err == nil {
		t.Error("a store of 1000 bytes took it")
	}
}

// Whatever a tree layer holds, reading it ends in a bundle or an error, and gives no more bytes than it has.
func FuzzTree(f *testing.F) {
	layer, err := writeTree(excerpt("a: 1").Files)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(layer)
	f.Add(tarOf(f, tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "web", Typeflag: tar.TypeSymlink, Linkname: "web"}))
	f.Fuzz(readAnyTree)
}

// Chance seldom gives a header its checksum, so this mends it after each change.
func TestDamagedTrees(t *testing.T) {
	const block, sumAt, magicAt = 512, 148, 257
	sound, err := writeTree(excerpt("a: 1").Files)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must repeat.
	for range 20_000 {
		layer := slices.Clone(sound)
		for range 1 + random.IntN(3) {
			at, letters := random.IntN(len(layer)/block)*block, "\x00./01257xLS\xff"
			layer[at+[]int{random.IntN(24), 124 + random.IntN(40), random.IntN(block)}[random.IntN(3)]] = letters[random.IntN(len(letters))]
			if header := layer[at:][:block]; bytes.HasPrefix(header[magicAt:], []byte("ustar")) {
				copy(header[sumAt:], "        ")
				sum := 0
				for _, b := range header {
					sum += int(b)
				}
				copy(header[sumAt:], fmt.Sprintf("%06o\x00", sum))
			}
		}
		readAnyTree(t, layer)
	}
}

func readAnyTree(t *testing.T, layer []byte) {
	files, err := readTree(layer)
	if err != nil {
		return
	}
	size := 0
	for _, file := range files {
		size += len(file.Data)
	}
	if size > len(layer) {
		t.Fatalf("%d bytes unpack to %d", len(layer), size)
	}
	b, err := bundle.Excerpt{Outline: bundle.Outline{Name: "web", Dir: "web"}, Files: files}.Bundle(bundle.Repo{}, nil)
	if err != nil {
		return
	}
	if d, err := b.For(bundle.Cluster{}); err == nil {
		_, _ = d.Inputs(t.Context(), bundle.Env{})
	}
}
