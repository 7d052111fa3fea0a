package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// report is the outcome of a comparison. Its maps are by peer.
type report struct {
	// Ratios divide Countersign's calls a second by the peer's in each round, and take the median.
	Ratios map[string]float64 `json:"ratios"`
	// AddedP50 is Countersign's p50 less the peer's, on one connection.
	AddedP50     map[string]float64 `json:"added_p50_ms"`
	Skipped      map[string]string  `json:"skipped"`
	Servers      []serverResult     `json:"servers"`
	Machine      string             `json:"machine"`
	Rounds       int                `json:"rounds"`
	RoundSeconds float64            `json:"round_seconds"`
}

type serverResult struct {
	Name          string   `json:"name"`
	Protocol      protocol `json:"protocol"`
	Busy          figures  `json:"full_load"`
	Quiet         figures  `json:"one_connection"`
	PeakMegabytes float64  `json:"peak_mb"`
	// Answers and AuditRecords include the warm-up.
	Answers      int `json:"answers"`
	AuditRecords int `json:"audit_records,omitzero"`
}

func newReport(rounds int, d time.Duration) *report {
	model, _ := procField("/proc/cpuinfo", "model name") // Not every architecture names one.
	return &report{
		Ratios: map[string]float64{}, AddedP50: map[string]float64{}, Skipped: map[string]string{}, Rounds: rounds, RoundSeconds: d.Seconds(),
		Machine: fmt.Sprintf("%d cores, %s %s, %s", runtime.NumCPU(), runtime.GOARCH, model, runtime.Version()),
	}
}

func (r *report) compare(governed, peer string) {
	find := func(name string) serverResult {
		return r.Servers[slices.IndexFunc(r.Servers, func(s serverResult) bool { return s.Name == name })]
	}
	ours, theirs := find(governed), find(peer)
	r.Ratios[peer] = ours.Busy.over(theirs.Busy)
	r.AddedP50[peer] = ours.Quiet.P50Millis - theirs.Quiet.P50Millis
}

func (r *report) writeJSON(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), r, json.Deterministic(true))
}

func (r *report) writeTable(w io.Writer) error {
	var out, notes bytes.Buffer
	fmt.Fprintf(&out, "get_sales_order_status: %d connections, %d users, %d orders, %d rounds of %g s\n%s\n\n",
		connections, userCount, orderCount, r.Rounds, r.RoundSeconds, r.Machine)
	rows := bytes.NewBufferString("server\tprotocol\tcalls/s\trange\tCPU µs/call\tp50 ms\tp99 ms\tpeak MB\t1-conn p50 ms\tratio\tadded ms\n")
	for _, s := range r.Servers {
		b := s.Busy
		fmt.Fprintf(rows, "%s\t%s\t%.0f\t%.0f-%.0f\t%.0f\t%.2f\t%.2f\t%.0f\t%.3f\t", s.Name, s.Protocol,
			b.CallsPerSecond, slices.Min(b.Rounds), slices.Max(b.Rounds), b.CPUMicros, b.P50Millis, b.P99Millis, s.PeakMegabytes, s.Quiet.P50Millis)
		if ratio, isPeer := r.Ratios[s.Name]; isPeer {
			fmt.Fprintf(rows, "%.2f×\t%+.3f\n", ratio, r.AddedP50[s.Name])
		} else {
			rows.WriteString("\t\n")
			fmt.Fprintf(&notes, "%s: %d answers, %d verified audit records\n", s.Name, s.Answers, s.AuditRecords)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Skipped)) {
		fmt.Fprintf(&notes, "skipped %s: %s\n", name, r.Skipped[name])
	}
	if err := align(&out, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "%s\nratio: Countersign's calls/s over the peer's, in the median round. added: its p50 less the peer's, on one connection.\n%s", &out, &notes)
	return err
}

// align writes rows of tab-separated cells as a table.
func align(w io.Writer, rows *bytes.Buffer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := rows.WriteTo(table); err != nil {
		return err
	}
	return table.Flush()
}
