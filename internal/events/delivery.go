package events

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/proposal"
)

const (
	// activationTest is what F&O sends when an endpoint is set up.
	activationTest = "BusinessEventsTestEndpointContract"
	gridValidation = "Microsoft.EventGrid.SubscriptionValidationEvent"
	// maxEvents is the length of Event Grid's longest batch.
	maxEvents = 5000
	// maxText bounds what one member can put in the audit log.
	maxText = 200
)

// delivery is what one request carries.
type delivery struct {
	events []proposal.Event
	// validationCode is set for Event Grid's handshake.
	validationCode string
}

// payload is the part of F&O's message that is used. Amounts and the like are never read.
type payload struct {
	Name          string `json:"BusinessEventId"`
	ControlNumber *int64 `json:"ControlNumber"`
	EventID       string `json:"EventId"`
	// Older releases leave the company out of the envelope. Some events have it as a field of their own.
	Company     string `json:"BusinessEventLegalEntity"`
	LegalEntity string `json:"LegalEntity"`
	// Documents go by the names of their entities' keys. Only the first is known from a standard event.
	PurchaseOrder string `json:"PurchaseOrderNumber"`
	Requisition   string `json:"RequisitionNumber"`
	SalesOrder    string `json:"SalesOrderNumber"`
	Journal       string `json:"JournalBatchNumber"`
}

// message is a payload, bare or wrapped: Event Grid's schema and CloudEvents both put it in data.
type message struct {
	payload
	GridType string `json:"eventType"`
	Data     *struct {
		payload
		ValidationCode string `json:"validationCode"`
	} `json:"data"`
}

func invalid(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidInput, format, args...)
}

// parse accepts the whole body or none of it. Its errors quote none of the body's values.
func parse(body []byte) (d delivery, err error) {
	messages, err := decode(body)
	if err != nil {
		return d, err
	}
	for _, m := range messages {
		if m.Data != nil {
			m.payload = m.Data.payload
		}
		switch {
		case m.GridType == gridValidation && m.Data != nil && m.Data.ValidationCode != "":
			d.validationCode = m.Data.ValidationCode
		case m.Name != activationTest:
			e, err := m.event()
			if err != nil {
				return delivery{}, err
			}
			d.events = append(d.events, e)
		}
	}
	return d, nil
}

func decode(body jsontext.Value) ([]message, error) {
	batch := []jsontext.Value{body}
	var err error
	if body.Kind() == '[' {
		batch, err = elements(body)
	}
	if len(batch) > maxEvents {
		return nil, invalid("The delivery has more than %d events.", maxEvents)
	}
	messages := make([]message, len(batch))
	for i := 0; err == nil && i < len(batch); i++ {
		err = json.Unmarshal(batch[i], &messages[i])
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok && e.JSONPointer != "" {
		return nil, invalid("An event's member %.40q has the wrong type, or is out of range.", e.JSONPointer.LastToken())
	} else if err != nil {
		return nil, invalid("The delivery is not one valid JSON object, or an array of them.")
	}
	return messages, nil
}

// elements splits an array. It stops once there are too many, since a megabyte can hold half a million.
func elements(array jsontext.Value) (values []jsontext.Value, err error) {
	if !array.IsValid() {
		return nil, errors.New("not JSON")
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(array))
	for _, err = dec.ReadToken(); err == nil && dec.PeekKind() != ']' && len(values) <= maxEvents; {
		var v jsontext.Value
		v, err = dec.ReadValue()
		values = append(values, v.Clone())
	}
	return values, err
}

func (p payload) event() (proposal.Event, error) {
	if p.Name == "" || p.ControlNumber == nil {
		return proposal.Event{}, invalid("This is no business event: it lacks BusinessEventId or ControlNumber.")
	}
	company := strings.ToLower(cmp.Or(p.Company, p.LegalEntity))
	documents := slices.DeleteFunc([]string{p.PurchaseOrder, p.Requisition, p.SalesOrder, p.Journal}, func(number string) bool { return number == "" })
	for _, text := range append([]string{p.Name, p.EventID, company}, documents...) {
		if len(text) > maxText || strings.ContainsFunc(text, unicode.IsControl) {
			return proposal.Event{}, invalid("An event's ids, company and document number have at most %d bytes each, and no control characters.", maxText)
		}
	}
	// An environment that is restored from a copy gives out its control numbers again.
	id := fmt.Sprintf("%d/%s", *p.ControlNumber, p.EventID)
	return proposal.Event{ID: id, Name: p.Name, Company: config.CompanyID(company), Documents: documents}, nil
}
