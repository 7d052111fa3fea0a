package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/catalog"
	"countersign/internal/proposal"
)

// callPause keeps one caller within the default limit of calls a second.
const callPause = 5 * time.Millisecond

// tools times each on the demo's own data, enlarges that, and times again those for which size matters.
func (t *timings) tools(ctx context.Context, rows *bytes.Buffer) (failures error) {
	rows.WriteString("tool\tinput\tfirst ms\tp50 ms\tCPU ms\tERP requests, first\tlater\tresult bytes\n")
	erp, small := &simulator{TenantInfo: t.info.Tenants[toolTenant]}, toolCases(2, "A0001")
	for _, each := range slices.Concat(catalog.ERPTools(), catalog.LocalTools(t.demo.book)) {
		if !slices.ContainsFunc(small, func(c toolCase) bool { return c.tool == each.Name }) {
			failures = errors.Join(failures, fmt.Errorf("toolCases has none for %s", each.Name))
		}
	}
	lines := map[string]string{}
	measure := func(c toolCase, input string) {
		cells, err := t.tool(ctx, erp, c)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s, %s: %w", c.tool, input, err))
			return
		}
		lines[c.tool] += c.tool + "\t" + input + "\t" + cells + "\n"
	}
	for _, c := range small {
		measure(c, "small")
	}
	for _, g := range growths(t.size) {
		if err := erp.grow(ctx, g); err != nil {
			return errors.Join(failures, fmt.Errorf("add rows to %s: %w", g.set, err))
		}
	}
	for _, c := range toolCases(t.size, "B#") {
		switch c.grows {
		case "":
		case "proposals":
			measure(c, "all made so far")
		case "transactions":
			measure(c, fmt.Sprint(10*t.size, " ", c.grows))
		default:
			measure(c, fmt.Sprint(t.size, " ", c.grows))
		}
		rows.WriteString(lines[c.tool])
	}
	return failures
}

// tool returns a case's cells. Its first call, which may fill caches, is set apart from the runs.
func (t *timings) tool(ctx context.Context, erp *simulator, c toolCase) (_ string, err error) {
	if strings.Contains(c.arguments, "$PROPOSAL") {
		// Making a proposal asks the ERP, so all are made before the count begins.
		return t.toolOnProposals(ctx, erp, c)
	}
	return t.series(ctx, erp, c.tool, func(int) string { return strings.ReplaceAll(c.arguments, "$KEY", rand.Text()) })
}

func (t *timings) toolOnProposals(ctx context.Context, erp *simulator, c toolCase) (string, error) {
	ids := make([]string, t.runs+1)
	for i := range ids {
		made, err := t.ask(ctx, "propose_purchase_order", fmt.Sprintf(`{"idempotency_key":%q,%s}`, rand.Text(), orderOf(2, "A0001")))
		if err != nil {
			return "", err
		}
		ids[i] = made.status.ProposalID
	}
	return t.series(ctx, erp, c.tool, func(run int) string { return strings.ReplaceAll(c.arguments, "$PROPOSAL", ids[run]) })
}

// series withdraws each proposal that a call leaves pending, so that the next call is no repeat.
func (t *timings) series(ctx context.Context, erp *simulator, tool string, arguments func(run int) string) (string, error) {
	var (
		times          []time.Duration
		cpu            time.Duration
		requests, size int
	)
	_, err := erp.news(ctx)
	for run := 0; run <= t.runs && err == nil; run++ {
		time.Sleep(callPause)
		var a answer
		if a, err = t.ask(ctx, tool, arguments(run)); err == nil && a.status.State == proposal.Pending {
			_, err = t.ask(ctx, "withdraw_proposal", fmt.Sprintf(`{"proposal_id":%q}`, a.status.ProposalID))
		} else if err == nil && a.status.ProposalID != "" && tool != "withdraw_proposal" {
			err = fmt.Errorf("the proposal is %s, so it is not a new one", a.status.State)
		}
		if times, size = append(times, a.took), a.size; run > 0 {
			cpu += a.cpu
		} else if err == nil {
			requests, err = erp.roundTrips(ctx)
		}
	}
	if err != nil {
		return "", err
	}
	later, err := erp.roundTrips(ctx)
	runs := float64(t.runs)
	return fmt.Sprintf("%.1f\t%.1f\t%.1f\t%d\t%.3g\t%d", millis(times[0]), median(times[1:]), millis(cpu)/runs, requests, float64(later)/runs, size), err
}

// answer is a call's cost, and the proposal if its result is one.
type answer struct {
	took, cpu time.Duration
	// size is that of the result's text, or of the list of tools.
	size   int
	status proposal.Status
}

// ask calls as someone who may use every tool. The time runs until the answer is read, and leaves out its parsing.
func (t *timings) ask(ctx context.Context, tool, arguments string) (a answer, _ error) {
	request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	if tool == toolList {
		request = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q}`, tool)
	}
	before, beforeErr := t.demo.cpu()
	start := time.Now()
	text, err := exchange(ctx, t.info.MCPURL, t.info.Tenants[toolTenant].Tokens["controller"], request)
	a.took = time.Since(start)
	after, afterErr := t.demo.cpu()
	var message response
	if err := errors.Join(beforeErr, afterErr, err, json.Unmarshal(text, &message)); err != nil {
		return a, err
	}
	r := message.Result
	if a.cpu, a.size = after-before, len(r.Tools); len(r.Content) == 1 {
		a.size = len(r.Content[0].Text)
	}
	if r.IsError || a.size == 0 {
		return a, fmt.Errorf("the call failed: %.600s", text)
	}
	if !bytes.HasPrefix(r.Structured, []byte(`{"proposal_id":`)) {
		return a, nil
	}
	err = json.Unmarshal([]byte(r.Content[0].Text), &a.status)
	return a, err
}
