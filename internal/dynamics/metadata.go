package dynamics

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"

	"countersign/internal/fault"
)

const (
	// F&O builds the document on first use after a restart, which takes a minute or more.
	metadataTimeout = 5 * time.Minute
	// maxMetadataBytes is ten times what an environment usually has.
	maxMetadataBytes = 512 << 20
)

// Metadata copies the environment's $metadata to w as it arrives. It is far too
// large and slow for a tool call.
func (r *Reader) Metadata(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	token, err := r.cred.Token(ctx)
	if err != nil {
		return err
	}
	c := r.client
	req, err := c.request(ctx, call{id: uuid.NewString(), method: http.MethodGet, url: c.root + dataPath + "$metadata", token: token})
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/xml")
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return unreachable(err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		var n int64
		if n, err = io.Copy(w, io.LimitReader(resp.Body, maxMetadataBytes+1)); n > maxMetadataBytes {
			err = fault.New(fault.BusinessRule, "The ERP's $metadata is larger than the limit of %d MiB.", maxMetadataBytes>>20)
		}
	case http.StatusUnauthorized:
		err = c.rejected(r.cred)
	default:
		body, _ := io.ReadAll(io.LimitReader(resp.Body, MaxReplyBytes)) // The status is enough without it.
		_, err = c.classify(reply{resp.StatusCode, resp.Header, body}, "$metadata", "read")
	}
	return err
}
