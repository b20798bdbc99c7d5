package chartsource

import (
	"context"
	"io"
	"math"
	"net/http"

	"oras.land/oras-go/v2/registry/remote"
)

// listTags visits every tag. Limits.IndexBytes bounds the list, whether it comes in pages or whole.
func listTags(ctx context.Context, d *download, repo *remote.Repository, visit func(tag string)) error {
	exceeded := tooLarge("the list of tags", d.limits.IndexBytes, "--max-index-size")
	// oras cuts an answer off at a limit of its own, and then calls it malformed.
	lister := &remote.Repository{
		Reference: repo.Reference, PlainHTTP: repo.PlainHTTP, MaxMetadataBytes: math.MaxInt64,
		Client: &boundedClient{client: repo.Client, bodies: boundedReader{left: d.limits.IndexBytes, err: exceeded}},
	}
	left := d.limits.IndexBytes
	return lister.Tags(ctx, "", func(page []string) error {
		for _, tag := range page {
			const overhead = 32
			if left -= int64(len(tag)) + overhead; left < 0 {
				return exceeded
			}
			visit(tag)
		}
		return nil
	})
}

// boundedClient bounds the bodies of its answers together. Only the latest may be read.
type boundedClient struct {
	client remote.Client
	bodies boundedReader
}

func (c *boundedClient) Do(request *http.Request) (*http.Response, error) {
	answer, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	c.bodies.from = answer.Body
	answer.Body = struct {
		io.Reader
		io.Closer
	}{&c.bodies, answer.Body}
	return answer, nil
}
