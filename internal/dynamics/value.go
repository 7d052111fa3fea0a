package dynamics

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/money"
)

type kind uint8

const (
	textKind kind = iota
	numberKind
	dateKind
	enumKind
	assignedKind
	boolKind
)

// F&O sends and expects a plain date as noon UTC.
const noon = "T12:00:00Z"

// Value is one typed OData value. Values are comparable, and the zero value is empty text.
//
// It is stored inside signed plans, so its JSON form is canonical, round-trips
// exactly and can be read by an auditor: "text", 12.5, true, {"date":"2027-01-02"},
// {"enum":"NoYes","member":"Yes"} or {"assigned":"PurchaseOrderNumber"}.
type Value struct {
	kind kind
	text string // The one spelling of the text, number, day, member or property.
	enum string
}

// Text returns a string value.
func Text(s string) Value { return Value{text: s} }

// Number returns a decimal value.
func Number(x money.Decimal) Value { return Value{kind: numberKind, text: x.String()} }

// Int returns a whole number.
func Int(n int64) Value { return Number(money.Int(n)) }

// Bool returns a JSON boolean, for an [Endpoint]. Entities have the enumeration NoYes instead.
func Bool(b bool) Value { return Value{kind: boolKind, text: strconv.FormatBool(b)} }

// Date returns the day on which t falls in its own location.
func Date(t time.Time) Value { return Value{kind: dateKind, text: t.Format(time.DateOnly)} }

// EmptyDate returns the date that F&O stores where there is none.
func EmptyDate() Value { return Day("").Value() }

// Enum returns a member of one of F&O's enumerations, such as Enum("NoYes", "Yes").
func Enum(typ, member string) Value { return Value{kind: enumKind, text: member, enum: typ} }

// Assigned returns a placeholder for a key that the ERP will assign. Sending
// one that has not been bound is an error.
func Assigned(property string) Value { return Value{kind: assignedKind, text: property} }

// String returns the value as people read it.
func (v Value) String() string {
	if v.kind == assignedKind {
		return "(" + v.text + ", assigned by the ERP)"
	}
	return v.text
}

// tagged is the JSON form of the kinds that JSON has no type for.
type tagged struct {
	Date     string `json:"date,omitempty"`
	Enum     string `json:"enum,omitempty"`
	Member   string `json:"member,omitempty"`
	Assigned string `json:"assigned,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	switch v.kind {
	case dateKind:
		return json.Marshal(tagged{Date: v.text})
	case enumKind:
		return json.Marshal(tagged{Enum: v.enum, Member: v.text})
	case assignedKind:
		return json.Marshal(tagged{Assigned: v.text})
	default:
		return v.wire()
	}
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	if kind := jsontext.Value(data).Kind(); kind == 't' || kind == 'f' {
		*v = Bool(kind == 't')
		return nil
	} else if kind != '{' {
		*v, err = scalar(data)
		return err
	}
	var t tagged
	if err := json.Unmarshal(data, &t, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	switch {
	case t.Date != "" && t == tagged{Date: t.Date}:
		day, err := time.Parse(time.DateOnly, t.Date)
		*v = Date(day)
		return err
	case t.Enum != "" && t.Member != "" && t.Date == "" && t.Assigned == "":
		*v = Enum(t.Enum, t.Member)
	case t.Assigned != "" && t == tagged{Assigned: t.Assigned}:
		*v = Assigned(t.Assigned)
	default:
		return errors.New("a value must be exactly one of a date, an enum member and an assigned key")
	}
	return nil
}

// scalar reads a JSON string or number.
func scalar(raw jsontext.Value) (Value, error) {
	switch raw.Kind() {
	case '"':
		text, err := jsontext.AppendUnquote(nil, raw)
		return Text(string(text)), err
	case '0':
		x, err := money.Parse(string(raw))
		if err == nil && bytes.ContainsAny(raw, "eE") {
			// A plan holds the number written out, which for 1e99 is too long to read back.
			_, err = money.Parse(x.String())
		}
		return Number(x), err
	default:
		return Value{}, errors.New("neither text nor a number")
	}
}

// wire returns the value as F&O expects it in a request body.
func (v Value) wire() (jsontext.Value, error) {
	switch v.kind {
	case numberKind, boolKind:
		return jsontext.Value(v.text), nil
	case dateKind:
		return jsontext.AppendQuote(nil, v.text+noon)
	case assignedKind:
		return nil, v.unbound()
	default:
		return jsontext.AppendQuote(nil, v.text)
	}
}

// literal returns the value as F&O expects it in a filter or a key, before URL escaping.
func (v Value) literal() (string, error) {
	switch v.kind {
	case numberKind, boolKind:
		return v.text, nil
	case dateKind:
		return v.text + noon, nil
	case enumKind:
		return "Microsoft.Dynamics.DataEntities." + v.enum + quote(v.text), checkNames(v.enum)
	case assignedKind:
		return "", v.unbound()
	default:
		return quote(v.text), refusePattern(v.text)
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (v Value) unbound() error { return fmt.Errorf("the ERP has not assigned %s yet", v.text) }

// Keys holds the keys that the ERP has assigned, by property name.
type Keys map[string]Value

func (k Keys) bind(v Value) Value {
	if bound, ok := k[v.text]; ok && v.kind == assignedKind {
		return bound
	}
	return v
}

// Fields holds values by property name.
type Fields map[string]Value

// Bind returns a copy of f with each placeholder that keys has a value for replaced by it.
func (f Fields) Bind(keys Keys) Fields {
	if f == nil {
		return nil
	}
	bound := make(Fields, len(f))
	for property, v := range f {
		bound[property] = keys.bind(v)
	}
	return bound
}

// MarshalJSON writes the properties in sorted order, so that equal fields give equal bytes.
func (f Fields) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]Value(f), json.Deterministic(true))
}
