package gitsource

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// connection carries one conversation with git-upload-pack. It ends when the
// context that opened it does.
//
// go-git's own transports are not used: they hide thin packs, without which a
// shallow fetch downloads every file again, and its SSH client cannot be
// interrupted during the handshake.
type connection interface {
	// listing returns the ref advertisement.
	listing() *bufio.Reader
	// exchange sends one request and returns the answer.
	exchange(ctx context.Context, request []byte) (io.Reader, error)
	// noListing explains an answer that is empty, or that does not begin as an advertisement does.
	noListing(instead *bufio.Reader) error
	close()
}

// session is a connection whose ref listing has been read.
type session struct {
	connection
	refs *packp.AdvRefs
	refIndex
	// tips are the objects that HEAD, the branches and the tags name.
	tips []plumbing.Hash
}

var errMalformedListing = errors.New("the list of refs is malformed or cut short; check the server")

// errDeclined marks a request to which the server sent no pack.
var errDeclined = errors.New("the server declined the fetch")

func (s *Source) connect(ctx context.Context, at *location) (*session, error) {
	dial := s.dialHTTP
	if at.scheme == "ssh" {
		dial = s.dialSSH
	}
	conn, err := dial(ctx, at)
	if err != nil {
		return nil, err
	}
	refs, err := readListing(conn)
	if err != nil {
		conn.close()
		return nil, err
	}
	result := &session{connection: conn, refs: refs}
	result.commits, result.tags = maps.Clone(refs.References), map[plumbing.Hash]plumbing.Hash{}
	for name, commit := range refs.Peeled {
		result.commits[name], result.tags[refs.References[name]] = commit, commit
	}
	if refs.Head != nil {
		result.commits["HEAD"] = *refs.Head
		result.tips = append(result.tips, *refs.Head)
	}
	for name, id := range refs.References {
		if strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
			result.tips = append(result.tips, id)
		}
	}
	plumbing.HashesSort(result.tips)
	result.tips = slices.Compact(result.tips)
	return result, nil
}

func readListing(conn connection) (*packp.AdvRefs, error) {
	listing := conn.listing()
	// An advertisement begins with its first line's length in four hexadecimal digits, and that line is short.
	switch start, err := listing.Peek(1); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("list refs: %w", err)
	case string(start) != "0":
		return nil, conn.noListing(listing)
	}
	refs := packp.NewAdvRefs()
	limited := &io.LimitedReader{R: listing, N: maxListingBytes}
	err := refs.Decode(limited)
	var unexpected *packp.ErrUnexpectedData
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, errEmpty
	case err == nil:
		return refs, nil
	case limited.N == 0:
		return nil, fmt.Errorf("%w: the list of refs is larger than %s; delete unused refs", ErrLimit, bytesize.String(maxListingBytes))
	case errors.Is(err, packp.ErrEmptyInput), errors.Is(err, pktline.ErrInvalidPktLen):
		return nil, errMalformedListing
	case errors.As(err, &unexpected):
		if bytes.Contains(unexpected.Data, []byte("object-format=sha256")) {
			return nil, errSHA256
		}
		// Its text would quote part of a line, and so perhaps part of a secret.
		return nil, errMalformedListing
	default:
		return nil, fmt.Errorf("list refs: %w", err)
	}
}

func (s *session) supports(c capability.Capability) bool { return s.refs.Capabilities.Supports(c) }

// tipAt returns what to ask for to get a commit, and whether a ref names it.
func (s *session) tipAt(commit plumbing.Hash) (plumbing.Hash, bool) {
	for name, id := range s.commits {
		if id == commit {
			if tag, ok := s.refs.References[name]; ok {
				return tag, true
			}
			return commit, true
		}
	}
	return commit, false
}

// searchID changes whenever a search for revision could end differently.
func (s *session) searchID(at *location, revision string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, at.key(), revision, s.commits)))
}

// requestPack asks for wants, to a depth, and returns the pack's bytes. The
// server may leave out, and refer to, the objects of base.
func (s *session) requestPack(ctx context.Context, wants []plumbing.Hash, depth int, base *snapshot) (io.Reader, error) {
	if len(wants) == 0 {
		return nil, errEmpty
	}
	request := packp.NewUploadPackRequest()
	request.Wants = wants
	// Azure DevOps insists on multi_ack_detailed.
	wanted := []capability.Capability{capability.Sideband64k, capability.OFSDelta, capability.NoProgress, capability.MultiACKDetailed}
	if depth != wholeHistory && s.supports(capability.Shallow) {
		wanted = append(wanted, capability.Shallow)
		request.Depth = packp.DepthCommits(depth)
		if base != nil {
			wanted = append(wanted, capability.ThinPack)
			request.Shallows = []plumbing.Hash{base.commit}
			request.Haves = []plumbing.Hash{base.commit}
		}
	}
	for _, c := range wanted {
		if s.supports(c) {
			if err := request.Capabilities.Set(c); err != nil {
				return nil, err
			}
		}
	}
	var body bytes.Buffer
	if err := errors.Join(
		request.UploadRequest.Encode(&body),
		request.UploadHaves.Encode(&body, false),
		pktline.NewEncoder(&body).EncodeString("done\n"),
	); err != nil {
		return nil, err
	}
	answer, err := s.exchange(ctx, body.Bytes())
	if err != nil {
		return nil, err
	}
	return skipToPack(bufio.NewReader(answer))
}

// skipToPack passes over the shallow and acknowledgement lines. They do not
// matter: a snapshot has no history, and is checked to be complete.
func skipToPack(answer *bufio.Reader) (io.Reader, error) {
	lines := pktline.NewScanner(answer)
	for {
		next, err := answer.Peek(5)
		switch {
		case errors.Is(err, io.EOF):
			return nil, errDeclined
		case err != nil:
			return nil, fmt.Errorf("download: %w", err)
		case string(next[:4]) == "PACK":
			return answer, nil
		case string(next[:4]) != "0000" && next[4] <= byte(sideband.ErrorMessage):
			return sideband.NewDemuxer(sideband.Sideband64k, answer), nil
		}
		if lines.Scan() {
			continue
		}
		var refusal *pktline.ErrorLine
		if errors.As(lines.Err(), &refusal) {
			return nil, fmt.Errorf("%w: %w", errDeclined, refusal)
		}
		return nil, fmt.Errorf("download: %w", errors.Join(io.ErrUnexpectedEOF, lines.Err()))
	}
}
