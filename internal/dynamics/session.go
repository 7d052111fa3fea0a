package dynamics

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
)

// sessionService is a standard operation that takes nothing and changes nothing.
const sessionService = "UserSessionService/AifUserSessionService/GetUserSessionInfo"

// WhoAmI returns the id of the F&O user that the reader acts as.
func (r *Reader) WhoAmI(ctx context.Context) (string, error) {
	buf := borrowBuffer(r.client.reading)
	defer buf.release()
	body, err := r.fetch(ctx, http.MethodPost, sessionService, r.client.root+servicePath+sessionService, buf)
	if err != nil {
		return "", err
	}
	var session struct {
		UserID string `json:"UserId"`
	}
	if json.Unmarshal(body, &session) != nil || session.UserID == "" {
		return "", misconfigured("The ERP's answer from %s names no user.", sessionService)
	}
	return session.UserID, nil
}
