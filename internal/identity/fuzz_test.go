package identity_test

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"countersign/internal/fault"
)

// Each fuzzing process has a provider of its own, so inputs name its address and key with these.
const addressMark, keyMark = "@", "#"

// fitForAChallenge matches what RFC 6750 allows in error_description.
var fitForAChallenge = regexp.MustCompile(`^[ !#-\[\]-~]{1,500}$`)

func encode(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// opened returns the header and signature of a real token, and what fills in the marks.
func (w *world) opened() (header, signature string, fill *strings.Replacer) {
	parts := strings.Split(w.token(), ".")
	header = string(must(base64.RawURLEncoding.DecodeString(parts[0])))
	address, _, _ := strings.Cut(w.entra.Issuer(acmeDir), acmeDir)
	keyID := regexp.MustCompile(`"kid":"([^"]+)"`).FindStringSubmatch(header)[1]
	return header, parts[2], strings.NewReplacer(addressMark, address, keyMark, keyID)
}

func (w *world) claimSeeds() []string {
	base := fmt.Sprintf(`{"iss":"@%s/v2.0","tid":%[1]q,"aud":%q,"exp":%d,"oid":"clerk","azp":"a"`, acmeDir, apiID, w.now().Unix()+60)
	return []string{
		base + `,"scp":"erp.ledger.read","groups":["g"],"nbf":1.5,"employee":["7"]}`,
		base + `,"roles":["a"],"idtyp":"app","xms_act_fct":"11 3","_claim_names":{"groups":"s"}}`,
		base + `,"nonce":"n","ver":"1.0","TID":"x"}`,
		strings.ReplaceAll(base, acmeDir, gulfDir) + "}",
		`{"aud":[1,null],"roles":"a b","exp":1e999,"iss":"","iss":""}`,
	}
}

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if f := wantFault(t, err, fault.Unauthenticated, ""); !fitForAChallenge.MatchString(f.Message) {
		t.Fatalf("%q cannot go in a challenge", f.Message)
	}
}

// FuzzToken puts any header and claims before the signature of another token.
func FuzzToken(f *testing.F) {
	w := newWorld(f)
	_, signature, fill := w.opened()
	for _, claims := range w.claimSeeds() {
		for _, header := range []string{`{"alg":"RS256","kid":"#"}`, `{"alg":"none"}`, `{"alg":"PS256","crit":["b64"],"b64":false}`, `{"alg":"ES256","jwk":{"kty":"EC"},"x5c":[""]}`} {
			f.Add(header, claims)
		}
	}
	f.Fuzz(func(t *testing.T, header, claims string) {
		_, err := w.providers.Verify(t.Context(), encode(fill.Replace(header))+"."+encode(fill.Replace(claims))+"."+signature)
		wantRefusal(t, err)
	})
}

// FuzzClaims has the issuer sign anything. Another JSON parser must find in
// each accepted token this tenant, this audience, this person and time left.
func FuzzClaims(f *testing.F) {
	w := newWorld(f, func(w *world) { w.acme.Identity.PersonnelClaim = "employee" })
	header, _, fill := w.opened()
	sign := func(claims string) string {
		signed := encode(header) + "." + encode(fill.Replace(claims))
		digest := sha256.Sum256([]byte(signed))
		return signed + "." + encode(string(must(rsa.SignPKCS1v15(nil, signingKey(), crypto.SHA256, digest[:]))))
	}
	w.verify(f, sign(w.claimSeeds()[0]))
	for _, claims := range w.claimSeeds() {
		f.Add(claims)
	}
	f.Fuzz(func(t *testing.T, claims string) {
		caller, err := w.providers.Verify(t.Context(), sign(claims))
		if err != nil {
			wantRefusal(t, err)
			return
		}
		var raw map[string]stdjson.RawMessage
		must(0, stdjson.Unmarshal([]byte(fill.Replace(claims)), &raw))
		text := func(name string) string {
			var value any
			must(0, stdjson.Unmarshal(raw[name], &value))
			return strings.ToLower(fmt.Sprint(value))
		}
		var expiry float64
		must(0, stdjson.Unmarshal(raw["exp"], &expiry))
		directory := caller.Tenant.Identity.TenantID
		wantEqual(t, "tid", text("tid"), directory)
		wantEqual(t, "oid", text("oid"), caller.Principal.ObjectID)
		wantEqual(t, "the issuer is the tenant's", strings.Contains(text("iss"), directory), true)
		wantEqual(t, "the audience is ours", strings.Contains(text("aud"), apiID) || strings.Contains(text("aud"), apiURI), true)
		wantEqual(t, "time is left", expiry > float64(w.now().Unix()), true)
	})
}
