package fno

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
)

// Row is an entity's properties by name. Numbers are json.Number, integers or
// text; dates are time.Time, or text with or without a time of day.
type Row map[string]any

// BankUpdates is what an update does to the protected fields of a vendor's bank account.
type BankUpdates string

// The three values of the F&O parameter. The zero value applies changes.
const (
	BankUpdatesApply  BankUpdates = "apply"  // Changed at once, with no approval.
	BankUpdatesReject BankUpdates = "reject" // Refused.
	BankUpdatesHold   BankUpdates = "hold"   // Answered with success, and left unchanged.
)

// Settings chooses between behaviours that differ among environments or are not known.
type Settings struct {
	EnforceETags bool        `json:"enforce_etags,omitzero"` // A stale If-Match gets 412; otherwise it is ignored.
	BankUpdates  BankUpdates `json:"bank_updates,omitzero"`
	EventURL     string      `json:"event_url,omitzero"` // Where business events go. It must be on loopback.
	EventStyle   EventStyle  `json:"event_style,omitzero"`
	// FinalApprover adds a last step, for this user, to the workflow of purchase orders.
	FinalApprover string `json:"final_approver,omitzero"`
	// WorkflowDelayMS is how long a submission or an approval waits for the workflow's batch job.
	WorkflowDelayMS int `json:"workflow_delay_ms,omitzero"`
}

// Configure changes the settings that are not zero, until a restart. A new event endpoint is
// activated at once; if that fails it is tried again before each event, whose Error then says why.
func (s *Server) Configure(settings Settings) { _ = s.configure(appendJSON(nil, settings)) }

// configure changes the settings that a JSON object names.
func (s *Server) configure(changes json.RawMessage) error {
	settings := *s.settings.Load()
	if err := decodeJSON(changes, &settings); err != nil {
		return err
	}
	if !slices.Contains([]BankUpdates{"", BankUpdatesApply, BankUpdatesReject, BankUpdatesHold}, settings.BankUpdates) {
		return fmt.Errorf("bank_updates is %q; use apply, reject or hold", settings.BankUpdates)
	}
	s.settings.Store(&settings)
	if settings.EventURL == "" {
		return nil
	}
	_, err := s.activate()
	return err
}

// Empty reports whether nothing has been seeded, written or restored.
func (s *Server) Empty() bool {
	s.store.mu.RLock()
	defer s.store.mu.RUnlock()
	return s.store.version == 0
}

// Put stores rows, bypassing rights and business rules but not the schema. A row
// merges into the one with the same key. A missing dataAreaId is the
// administrator's company, and a missing document number or record id is assigned.
func (s *Server) Put(set string, rows ...Row) error {
	return s.Load(map[string][]Row{set: rows})
}

// Load is Put for several sets at once. It stores everything or nothing.
func (s *Server) Load(sets map[string][]Row) error {
	return s.store.transact(func(tx *transaction) error {
		for _, name := range slices.Sorted(maps.Keys(sets)) {
			set, ok := Lookup(name)
			if !ok {
				return fmt.Errorf("unknown entity set %q", name)
			}
			for _, row := range sets[name] {
				if err := tx.upsert(set, row); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
		return nil
	})
}

func (tx *transaction) upsert(set *EntitySet, row Row) error {
	r := newRecord(set)
	for name, v := range row {
		if name == "@odata.etag" { // Lets a row that was read be put back.
			continue
		}
		p, ok := set.Property(name)
		if !ok {
			return fmt.Errorf("unknown property %q", name)
		}
		value, err := p.fromGo(v)
		if err != nil {
			return err
		}
		r.values[name] = value
	}
	if set.scoped() && r.get(areaID) == "" {
		r.values[areaID] = cmp.Or(tx.company, systemCompany)
	}
	seq := rulesOf[set.Name].sequence
	for _, name := range []string{"SysRecId", "SourceKey"} {
		if slices.Contains(set.Key, name) {
			seq = &sequence{name, "68719%06d"}
		}
	}
	if seq != nil && r.values[seq.property] == "" {
		tx.number(seq, r)
	}
	if old := tx.find(set.Name, r.key()); old != nil {
		r = old.with(r.values)
	}
	tx.put(r)
	return nil
}

// Rows returns a copy of every row of a set, oldest first, with every property.
// Numbers are json.Number. It panics if there is no such set.
func (s *Server) Rows(set string) []Row {
	schema, ok := Lookup(set)
	if !ok {
		panic(fmt.Sprintf("fno: unknown entity set %q", set))
	}
	s.runWorkflow()
	s.store.mu.RLock()
	defer s.store.mu.RUnlock()
	var rows []Row
	for r := range s.store.rows(set, nil) {
		row := make(Row, len(schema.Properties))
		for _, p := range schema.Properties {
			row[p.Name] = p.toGo(r.get(p.Name))
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *Server) controlRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /_sim/requests", func(w http.ResponseWriter, _ *http.Request) {
		jsonResponse(http.StatusOK, s.Requests()).send(w)
	})
	mux.Handle("POST /_sim/rows/{set}", command(func(r *http.Request, row Row) error {
		return s.Put(r.PathValue("set"), row)
	}))
	mux.Handle("POST /_sim/faults", command(func(_ *http.Request, f Fault) error { return s.faults.add(f) }))
	mux.HandleFunc("DELETE /_sim/faults", func(w http.ResponseWriter, _ *http.Request) {
		s.ClearFaults()
		w.WriteHeader(http.StatusNoContent)
	})
	mux.Handle("POST /_sim/settings", command(func(_ *http.Request, changes json.RawMessage) error { return s.configure(changes) }))
	mux.Handle("POST /_sim/confirm", command(func(_ *http.Request, c confirmation) error { return s.ConfirmOrder(c.Company, c.OrderNumber) }))
	mux.HandleFunc("GET /_sim/events", func(w http.ResponseWriter, _ *http.Request) {
		jsonResponse(http.StatusOK, append([]Event{}, s.Events()...)).send(w)
	})
	mux.Handle("POST /_sim/redeliver", command(func(_ *http.Request, indexes []int) error { return s.Redeliver(indexes...) }))
	return mux
}

type confirmation struct {
	Company     string `json:"company"`
	OrderNumber string `json:"order_number"`
}

// command serves a control request whose body is one T.
func command[T any](run func(*http.Request, T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		data, err := io.ReadAll(r.Body)
		if err == nil {
			err = decodeJSON(data, &body)
		}
		if err == nil {
			err = run(r, body)
		}
		if err != nil {
			jsonResponse(http.StatusBadRequest, map[string]string{"error": err.Error()}).send(w)
			return
		}
		jsonResponse(http.StatusOK, struct{}{}).send(w)
	}
}
