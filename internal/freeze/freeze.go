// Package freeze is the emergency brake: it stops a tenant, an agent, a user or
// a tool until an operator lifts it.
//
// Calls consult a copy that is at most a second old. Sending and signing read
// the freezes inside their own transaction, so no request is taken up after a
// freeze has been committed.
package freeze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/fault"
	"countersign/internal/store"
)

// Scope is the kind of thing that is frozen.
type Scope string

// The scopes.
const (
	Tenant Scope = "tenant"
	Agent  Scope = "agent"
	User   Scope = "user"
	Tool   Scope = "tool"
)

// Target is what a freeze stops.
type Target struct {
	Scope Scope `json:"scope"`
	// Value is a client id, an object id or a tool's name; empty for a tenant.
	Value string `json:"value,omitzero"`
	// WritesOnly lets reads go on.
	WritesOnly bool `json:"writes_only,omitzero"`
}

// String describes the target, as in "writes of agent 1234".
func (t Target) String() string {
	text := string(t.Scope) + " " + t.Value
	if t.Scope == Tenant {
		text = "the whole tenant"
	}
	if t.WritesOnly {
		return "writes of " + text
	}
	return text
}

func (t Target) id() string { return strings.ToLower(t.String()) }

// Freeze is a target, with who stopped it and why.
type Freeze struct {
	Target `json:",inline"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
}

// Put stores a freeze. The caller records it in the same transaction.
func Put(tx *store.Tx, f Freeze) error {
	body, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return tx.PutFreeze(f.id(), body)
}

func read(tx *store.Tx) ([]Freeze, error) {
	rows, err := tx.Freezes()
	list := make([]Freeze, len(rows))
	for i, row := range rows {
		err = cmp.Or(err, json.Unmarshal(row, &list[i]))
	}
	return list, err
}

// Act is something that a freeze may stop.
type Act struct {
	Agent, Tool string
	// People are the object ids of everyone who has a hand in it.
	People []string
	Write  bool
}

func (f Freeze) stops(a Act) bool {
	is := func(value string) bool { return strings.EqualFold(value, f.Value) }
	return (a.Write || !f.WritesOnly) &&
		(f.Scope == Tenant || f.Scope == Agent && is(a.Agent) || f.Scope == Tool && is(a.Tool) || f.Scope == User && slices.ContainsFunc(a.People, is))
}

// refusal leaves the reason out: it is for operators, and the agent may be the cause.
func refusal(list []Freeze, a Act) error {
	for _, f := range list {
		if f.stops(a) {
			return fault.New(fault.Unavailable, "An operator has frozen %s. It stays so until an operator lifts the freeze.", f.Target)
		}
	}
	return nil
}

// Check returns an unavailable fault if a freeze stops a.
func Check(tx *store.Tx, a Act) error {
	list, err := read(tx)
	return cmp.Or(err, refusal(list, a))
}

// CheckPerson returns an unavailable fault if that very person is frozen. Wider
// freezes leave people free to decide, and to clean up.
func CheckPerson(tx *store.Tx, objectID string) error {
	list, err := read(tx)
	list = slices.DeleteFunc(list, func(f Freeze) bool { return f.Scope != User })
	return cmp.Or(err, refusal(list, Act{People: []string{objectID}, Write: true}))
}
