package diagnose

import (
	"cmp"
	"crypto/x509"
	"regexp"
	"strings"
)

var entraCode = regexp.MustCompile(`AADSTS(\d+)`)

// entraRemedies gives the fix for each of Entra's refusals that a set-up commonly meets.
var entraRemedies = map[string]string{
	"7000215": "Use the client secret's value, not its id, from Certificates & secrets of this app registration.",
	"7000222": "The client secret has expired. Make a new one under Certificates & secrets.",
	"700027":  "Upload the certificate in certificate_file under Certificates & secrets of this app registration.",
	"700024":  "The client assertion is out of date. Check this machine's clock, and that federated_token_file is being renewed.",
	"700211":  "Add a federated credential to the app registration with the issuer of the token in federated_token_file.",
	"700213":  "Add a federated credential to the app registration with the subject of the token in federated_token_file.",
	"700016":  "Set client_id to the Application (client) ID of a registration in this directory, not to its object id.",
	"90002":   "Correct the directory's id in erp.token_url and identity.issuers.",
	"65001":   "Grant admin consent on the API's app registration for Dynamics ERP's delegated permissions and offline_access.",
	"500131":  "Set erp.on_behalf_of.client_id to the app that callers' tokens are addressed to, which is in identity.audiences.",
	"50076":   "Conditional Access asks more of this user for the ERP. Apply the same policy to Countersign's API, so that it is met at sign-in.",
}

func codeOf(err error) string {
	if match := entraCode.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}

// remedy returns the fix for a cause that can strike any request, or else the step's own.
func remedy(err error, otherwise string) string {
	// By wording, since the MCP SDK does not keep the errors that it wraps.
	if strings.Contains(err.Error(), x509.UnknownAuthorityError{}.Error()) {
		return "Put the certificate of the CA that signed it, or of the proxy that inspects TLS, in outbound.ca_file."
	}
	if strings.Contains(err.Error(), "proxyconnect") {
		return "Correct outbound.proxy or HTTPS_PROXY: the proxy itself cannot be reached."
	}
	return cmp.Or(entraRemedies[codeOf(err)], otherwise)
}
