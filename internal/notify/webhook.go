package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
)

// sendTimeout bounds one attempt over HTTP, and one step of SMTP.
const sendTimeout = 15 * time.Second

// minKeyBytes is the shortest key that Standard Webhooks allows.
const minKeyBytes = 24

func webhookSender(client *http.Client, hook config.Webhook, now func() time.Time) (sender, error) {
	_, err := signingKey(hook)
	return func(ctx context.Context, n *notice) error {
		body, err := json.Marshal(struct {
			Type      string    `json:"type"`
			Timestamp time.Time `json:"timestamp"`
			Data      *notice   `json:"data"`
		}{n.event, n.at, n})
		if err != nil {
			return err
		}
		return PostSigned(ctx, client, hook, n.id, now(), body)
	}, err
}

// PostSigned posts JSON once, signed as Standard Webhooks specifies. A receiver
// recognises a repeat by id. It follows no redirect, and its errors hold no URL.
func PostSigned(ctx context.Context, client *http.Client, hook config.Webhook, id string, now time.Time, body []byte) error {
	key, err := signingKey(hook)
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return post(ctx, client, hook.URL, body, http.Header{
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	})
}

func signingKey(hook config.Webhook) ([]byte, error) {
	secret, err := hook.Secret.Reveal()
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < minKeyBytes {
		return nil, fmt.Errorf("a webhook's secret must be at least %d bytes in base64; make one with `openssl rand -base64 32`", minKeyBytes)
	}
	return key, nil
}

func post(ctx context.Context, client *http.Client, address string, body []byte, header http.Header) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the receiver's address is no URL")
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := direct.Do(req)
	if err != nil {
		// The client's error quotes the URL, which may be a credential.
		return fmt.Errorf("the receiver did not answer: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered HTTP %d", resp.StatusCode)
	}
	return nil
}
