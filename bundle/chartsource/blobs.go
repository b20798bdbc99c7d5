package chartsource

// Blobs is a cache folder that holds any content by its SHA-256, in hexadecimal. It may share the folder
// of a Source, whose archives it then has too.
type Blobs struct{ cache cache }

// NewBlobs returns the cache in dir. Past maxBytes, what was used longest ago is removed.
func NewBlobs(dir string, maxBytes int64) Blobs { return Blobs{cache{dir: dir, maxBytes: maxBytes}} }

// Get returns the verified content with a digest, or nil.
func (b Blobs) Get(digest string) []byte { return b.cache.get(digest) }

// Put stores content, if it can.
func (b Blobs) Put(content []byte) { b.cache.put(content) }
