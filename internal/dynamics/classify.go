package dynamics

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
)

const (
	// throttleWait is what Microsoft's sample waits when a 429 names no time.
	throttleWait = 30 * time.Second
	outageWait   = 5 * time.Second
	longestWait  = time.Hour
	// maxReasonRunes bounds the ERP's own words in a message.
	maxReasonRunes = 600
)

// complaint is F&O's error body, in its nested and its flat form. The stack
// trace has no field, so it cannot be passed on.
type complaint struct {
	Error struct {
		Message string `json:"message"`
		Inner   struct {
			Message string `json:"message"`
			Type    string `json:"type"`
		} `json:"innererror"`
	} `json:"error"`
	Message string `json:"Message"`
}

func complaintIn(body []byte) (c complaint) {
	if json.Unmarshal(body, &c) != nil {
		return complaint{} // A gateway's page, or nothing: the status is all there is.
	}
	return c
}

func (c complaint) text() string { return cmp.Or(c.Error.Inner.Message, c.Error.Message, c.Message) }

// classify explains an answer that is not a success, and says what it proves
// about a write. Exception type and message come before status, since F&O
// refuses with 500 and reports a read-only field with 403. action is "read", "change" or "call".
func (c *Client) classify(in reply, set, action string) (Verdict, *fault.Error) {
	body := complaintIn(in.body)
	message := body.text()
	exception := body.Error.Inner.Type[strings.LastIndexByte(body.Error.Inner.Type, '.')+1:]
	says := func(text string) bool { return strings.Contains(message, text) }

	// A client error proves a refusal only if it is in F&O's own words.
	verdict := InDoubt
	typed := strings.HasPrefix(exception, "AxOData")
	clientError := in.status/100 == 4 && in.status != http.StatusRequestTimeout
	if typed || exception == "ODataSecurityException" || clientError && message != "" {
		verdict = Refused
	}
	switch {
	case in.status == http.StatusTooManyRequests:
		return NotDelivered, throttled(c.retryAfter(in.header, throttleWait))
	case says("Could not find a property named"):
		return verdict, misconfigured("This ERP's %s lacks a property that Countersign uses: %s", set, reason(message))
	case says("No HTTP resource was found"), says("Resource not found for the segment"):
		return verdict, unknownSet(set)
	case says("Please verify that the user is valid"):
		return verdict, fault.New(fault.Forbidden, "The ERP has no enabled user for this identity. Ask an ERP administrator to add one.")
	case says("update not allowed for field"), says("insert not allowed for field"):
		return verdict, refusal(action, message)
	case exception == "ODataSecurityException", in.status == http.StatusForbidden && !typed:
		return verdict, fault.New(fault.Forbidden, "The ERP's security does not let this user %s %s. Ask an ERP administrator for a role that does.", action, set)
	case verdict == Refused && (in.status == http.StatusPreconditionFailed || says("No resources were found when selecting for update")):
		return verdict, fault.New(fault.Conflict, "The %s record has been changed or removed in the ERP. Read it again.", set)
	case typed, in.status == http.StatusBadRequest && says("Infolog:"):
		return verdict, refusal(action, message)
	case in.status == http.StatusNotFound:
		// Records are looked up by filter, so a 404 is about the route and never about the record.
		return verdict, unknownSet(set)
	case clientError:
		return verdict, misconfigured("The ERP did not accept a request to %s %s (HTTP %d). %s", action, set, in.status, reason(message))
	case in.status < 400:
		return verdict, misconfigured("The ERP answered a request to %s %s with an unexpected HTTP %d. Its URL may be wrong.", action, set, in.status)
	default:
		return verdict, fault.New(fault.Unavailable, "The ERP failed with HTTP %d.", in.status).After(c.retryAfter(in.header, outageWait))
	}
}

func throttled(wait time.Duration) *fault.Error {
	return fault.New(fault.Unavailable, "The ERP is throttling requests. Try again later.").After(wait)
}

func refusal(action, message string) *fault.Error {
	return fault.New(fault.BusinessRule, "The ERP refused the %s: %s", action, cmp.Or(reason(message), "it gave no reason."))
}

func unknownSet(set string) *fault.Error {
	return misconfigured("The ERP has no entity set %s at the configured URL.", set)
}

// misconfigured is a fault that no other arguments would avoid.
func misconfigured(format string, args ...any) *fault.Error {
	f := fault.New(fault.Internal, format, args...)
	f.Message = strings.TrimSpace(f.Message) + " This is a configuration fault: tell Countersign's operator."
	return f
}

func (c *Client) rejected(cred identity.Credential) *fault.Error {
	credential := "the on-behalf-of token for this user"
	if cred.Downstream().Mode == config.AsService {
		credential = "the service identity's token"
	}
	if c.root != c.environment {
		return fault.New(fault.Unauthenticated, "The ERP's route rejected Countersign's credential (%s) or headers. Your own token is not at fault: ask the operator to check the audience and any subscription key.", credential)
	}
	return fault.New(fault.Unauthenticated, "The ERP rejected Countersign's ERP credential (%s). Your own token is not at fault: ask the operator to check the ERP's URL and app registration.", credential)
}

func (c *Client) retryAfter(header http.Header, otherwise time.Duration) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(max(time.Duration(seconds), 1)*time.Second, longestWait)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(c.now()), time.Second), longestWait)
	}
	return otherwise
}

var (
	infologEntry = regexp.MustCompile(`(?:^|;)\s*(?:Info|Warning|Error): `)
	stackFrame   = regexp.MustCompile(`\s+at [\w.<>]+\.[\w.<>` + "`" + `\[\]]+\(|\s*--- End of `)
)

// reason returns the part of F&O's message that a person can act on: the
// Infolog's entries, without their labels or the lines that only name X++ methods.
func reason(message string) string {
	message = message[:min(len(message), 64<<10)] // Splitting takes many times a text's size.
	if frame := stackFrame.FindStringIndex(message); frame != nil {
		message = message[:frame[0]]
	}
	if _, infolog, ok := strings.Cut(message, "Infolog:"); ok {
		message = infolog
	}
	var entries []string
	for _, entry := range infologEntry.Split(message, -1) {
		entry = strings.TrimRight(strings.Join(strings.Fields(entry), " "), ". ")
		if entry != "" && !strings.HasPrefix(entry, "validateWrite failed") && !strings.HasPrefix(entry, "validateField failed") {
			entries = append(entries, entry+".")
		}
	}
	text := []rune(strings.Join(entries, " "))
	if len(text) > maxReasonRunes {
		return string(text[:maxReasonRunes]) + "…"
	}
	return string(text)
}
