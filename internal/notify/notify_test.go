package notify

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"countersign/internal/config"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secret(t *testing.T, text string) config.Secret {
	path := filepath.Join(t.TempDir(), "secret")
	ok(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Secret{File: path}
}

func TestSignatureMatchesTheStandardsExample(t *testing.T) {
	t.Parallel()
	got := make(chan http.Header, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got <- r.Header }))
	defer receiver.Close()
	hook := config.Webhook{URL: receiver.URL, Secret: secret(t, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")}
	ok(t, PostSigned(t.Context(), receiver.Client(), hook, "msg_p5jXN8AQM9LWM0D4loKWxJek", time.Unix(1614265330, 0), []byte(`{"test": 2432232314}`)))
	if h := <-got; h.Get("Webhook-Signature") != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" || h.Get("Webhook-Timestamp") != "1614265330" {
		t.Errorf("the headers are %v", h)
	}
}

func TestPostFollowsNoRedirectAndQuotesNoURL(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer receiver.Close()
	for path, want := range map[string]string{"/move": "HTTP 307", "/drop": "did not answer", "/%zz": "no URL"} {
		err := post(t.Context(), receiver.Client(), receiver.URL+path+"?sig=hush", nil, http.Header{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q and no URL", path, err, want)
		}
	}
	if n := requests.Load(); n != 2 {
		t.Errorf("the receiver got %d requests, want 2", n)
	}
}

// silence is a receiver that never answers.
type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestPostGivesUpOnSilence(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := post(t.Context(), &http.Client{Transport: silence{}}, "https://hook.example", nil, http.Header{})
		if waited := time.Since(start); err == nil || !strings.Contains(err.Error(), "did not answer") || waited != 15*time.Second {
			t.Errorf("got %v after %s", err, waited)
		}
	})
}

func TestUnusableSecretsAreRefusedUnquoted(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"hush", "hush!", "http://teams.example/?sig=hush", "https:hush"} {
		_, teamsErr := teamsSender(nil, config.Teams{URL: secret(t, text)})
		_, hookErr := webhookSender(nil, config.Webhook{Secret: secret(t, text)}, nil)
		for _, err := range []error{teamsErr, hookErr} {
			if err == nil || strings.Contains(err.Error(), "hush") {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
}

func TestForeignTextIsMadePlain(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Rent\r\nBcc: x\u2028y":                      "Rent Bcc: x y",
		"pay\u202egnp\x00\xff":                       "pay\ufffdgnp\ufffd\ufffd",
		"see https://a.example or WWW.b.example":     "see https[:]//a[.]example or WWW[.]b[.]example",
		"pay.example/login 12345678 4410.0277.30":    "pay[.]example/login [number]",
		"to 12345678, 4410.0277.30 or 4410/0277":     "to [number], [number] or [number]",
		"1234567.89 or 1.234.567,89 on 02.01.2027":   "1234567.89 or 1.234.567,89 on 02.01.2027",
		"PO-20270041 2027-01-02 250.00, Acme Inc.":   "PO-20270041 2027-01-02 250.00, Acme Inc.",
		"to DE89 3704 0044 0532 0130 00 today":       "to [number] today",
		"to gb29nwbk60161331926819":                  "to [number]",
		"NL91 ABNA 0417 1643 00":                     "[number]",
		"to 60-16-13 31926819":                       "to [number]",
		"Order 00000041 of 2027-01-02 (V-1001) شركة": "Order 00000041 of 2027-01-02 (V-1001) شركة",
		"FY27 rent for the second quarter":           "FY27 rent for the second quarter",
		strings.Repeat("é", 400):                     strings.Repeat("é", 300),
	} {
		if got := plainTitle(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
