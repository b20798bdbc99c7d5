package registry

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// Content is what the clusters have been granted. A cluster is given as its namespace on the hub.
// An error other than ErrNotGranted is shown to that cluster's agent, which tries again. What is opened is closed if it can be.
type Content interface {
	// Manifest opens a manifest that one of the cluster's grants names.
	Manifest(ctx context.Context, cluster string, d digest.Digest) (io.ReadSeeker, error)
	// Blob opens a blob that such a manifest lists.
	Blob(ctx context.Context, cluster string, d digest.Digest) (io.ReadSeeker, error)
}

// ErrNotGranted is the same whether or not the hub has the content, so it tells nothing about other clusters.
var ErrNotGranted = errors.New("no grant of this cluster names that content")

var errStarting = errors.New("the hub is starting")

// codeUnavailable is the code that the reference registry gives with status 503.
const codeUnavailable = "UNAVAILABLE"

// ServeHTTP answers an agent.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.Header().Set("Cache-Control", "no-store") // A proxy in between must not answer another cluster.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, errcode.ErrorCodeUnsupported, "the hub's artifacts can only be read")
		return
	}
	s.routes.ServeHTTP(w, r)
}

func (s *Server) newRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/v2/{$}", func(w http.ResponseWriter, r *http.Request) { s.caller(w, r) })
	mux.Handle("/v2/{cluster}/manifests/{digest}", s.pull(ocispec.MediaTypeImageManifest, Content.Manifest))
	mux.Handle("/v2/{cluster}/blobs/{digest}", s.pull("application/octet-stream", Content.Blob))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, errcode.ErrorCodeUnsupported, "this address serves only manifests and blobs, to Plumbline agents")
	})
	return mux
}

// caller returns the cluster whose agent sent a request. If there is none, it has answered.
func (s *Server) caller(w http.ResponseWriter, r *http.Request) (cluster string, ok bool) {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	err := errNoAgent
	if isBearer && token != "" {
		cluster, err = s.agents.clusterOf(r.Context(), token)
	}
	switch {
	case errors.Is(err, errNoAgent):
		w.Header().Set("WWW-Authenticate", `Bearer realm="plumbline"`)
		refuse(w, http.StatusUnauthorized, errcode.ErrorCodeUnauthorized, err.Error())
	case err != nil:
		if r.Context().Err() == nil {
			s.log.Error("cannot check an agent's token", "error", err)
		}
		refuse(w, http.StatusServiceUnavailable, codeUnavailable, "the hub cannot check tokens now; see its log")
	}
	return cluster, err == nil
}

func (s *Server) pull(mediaType string, open func(Content, context.Context, string, digest.Digest) (io.ReadSeeker, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cluster, ok := s.caller(w, r)
		if !ok {
			return
		}
		wanted := digest.Digest(r.PathValue("digest"))
		if wanted.Validate() != nil {
			refuse(w, http.StatusBadRequest, errcode.ErrorCodeDigestInvalid, "ask by digest; the hub has no tags")
			return
		}
		var body io.ReadSeeker
		var err error
		switch content := s.content.Load(); {
		case r.PathValue("cluster") != cluster:
			err = ErrNotGranted
		case content == nil:
			err = errStarting
		default:
			body, err = open(*content, r.Context(), cluster, wanted)
		}
		switch {
		case errors.Is(err, ErrNotGranted):
			s.log.Info("refused content that was not granted", "namespace", cluster, "digest", wanted.String())
			refuse(w, http.StatusForbidden, errcode.ErrorCodeDenied, err.Error())
		case err != nil:
			w.Header().Set("Connection", "close") // The next try may then reach a replica that has it.
			refuse(w, http.StatusServiceUnavailable, codeUnavailable, err.Error())
		default:
			if file, ok := body.(io.Closer); ok {
				defer func() { _ = file.Close() }() // It was only read.
			}
			s.log.Debug("serving", "namespace", cluster, "path", r.URL.Path, "method", r.Method)
			w.Header().Set("Content-Type", mediaType)
			w.Header().Set("Docker-Content-Digest", wanted.String())
			http.ServeContent(w, r, "", time.Time{}, body)
		}
	}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // It fails only if the caller has left.
		Errors errcode.Errors `json:"errors"`
	}{errcode.Errors{{Code: code, Message: message}}})
}
