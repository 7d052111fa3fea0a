package dynamics

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Ping asks for the list of entity sets, which needs a user and no right.
func (r *Reader) Ping(ctx context.Context) error {
	buf := borrowBuffer(r.client.reading)
	defer buf.release()
	body, err := r.fetch(ctx, http.MethodGet, "/data", r.client.root+dataPath, buf)
	var list struct {
		Sets []jsontext.Value `json:"value"`
	}
	if err == nil && (json.Unmarshal(body, &list) != nil || len(list.Sets) == 0) {
		return misconfigured("The answer at the ERP's URL is not OData.")
	}
	return err
}

// FindService asks for the description of a configured GROUP/SERVICE/OPERATION, which does not run it.
func (r *Reader) FindService(ctx context.Context, path string) error {
	buf := borrowBuffer(r.client.reading)
	defer buf.release()
	_, err := r.fetch(ctx, http.MethodGet, path, r.client.root+servicePath+path, buf)
	return err
}
