package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience bounds the wait for the last answers of a run.
const patience = 30 * time.Second

// load sends calls to one server, taking users and calls in turn. Each
// connection waits for its answer before it sends again.
type load struct {
	server *process
	// replicas share the connections with server, as behind a load balancer.
	replicas []*process
	calls    []*call
	// openings start a request, one for each user.
	openings [][]byte
	// sent counts the calls of all runs. A run fails unless each gets the right answer.
	sent atomic.Int64
}

// newLoad sends no Authorization header if there are no tokens.
func newLoad(server *process, calls []*call, tokens []string) *load {
	opening := "POST /mcp HTTP/1.1\r\nHost: " + server.addr + "\r\n"
	l := &load{server: server, calls: calls}
	for _, token := range tokens {
		l.openings = append(l.openings, []byte(opening+"Authorization: Bearer "+token+"\r\n"))
	}
	if len(tokens) == 0 {
		l.openings = [][]byte{[]byte(opening)}
	}
	return l
}

func (l *load) servers() []*process { return append([]*process{l.server}, l.replicas...) }

func (l *load) cpu() (sum time.Duration, _ error) {
	for _, server := range l.servers() {
		used, err := server.cpu()
		if err != nil {
			return 0, err
		}
		sum += used
	}
	return sum, nil
}

// sample is what one run measured.
type sample struct {
	elapsed, cpu time.Duration
	latencies    []time.Duration
}

func (l *load) run(ctx context.Context, connections int, d time.Duration) (sample, error) {
	before, err := l.cpu()
	if err != nil {
		return sample{}, err
	}
	latencies, start := make([][]time.Duration, connections), time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for i := range latencies {
		group.Go(func() (err error) {
			latencies[i], err = l.converse(ctx, l.servers()[i%len(l.servers())], start.Add(d))
			return err
		})
	}
	err = group.Wait()
	elapsed := time.Since(start)
	after, cpuErr := l.cpu()
	return sample{elapsed: elapsed, cpu: after - before, latencies: slices.Concat(latencies...)}, errors.Join(err, cpuErr)
}

// converse makes at least one call on a connection of its own, and goes on until end.
func (l *load) converse(ctx context.Context, server *process, end time.Time) (latencies []time.Duration, err error) {
	conn, err := dial(ctx, server.addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close() //nolint:errcheck // Every answer has been read.
	if err := conn.SetDeadline(end.Add(patience)); err != nil {
		return nil, err
	}
	in, request, body := bufio.NewReaderSize(conn, 16<<10), []byte(nil), new(bytes.Buffer)
	for ctx.Err() == nil {
		n := int(l.sent.Add(1))
		c := l.calls[n%len(l.calls)]
		request = append(append(request[:0], l.openings[n%len(l.openings)]...), c.request...)
		start := time.Now()
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		if err := readResponse(in, body); err != nil {
			return nil, fmt.Errorf("read an answer: %w", err)
		}
		took := time.Since(start)
		if err := c.check(body.Bytes()); err != nil {
			return nil, err
		}
		if latencies = append(latencies, took); start.Add(took).After(end) {
			return latencies, nil
		}
	}
	return nil, ctx.Err()
}

// figures sum up several samples. The rate and the CPU time are the median
// sample's, and the percentiles are over all calls.
type figures struct {
	CallsPerSecond float64   `json:"calls_per_second"`
	Rounds         []float64 `json:"calls_per_second_by_round"`
	CPUMicros      float64   `json:"cpu_us_per_call"`
	P50Millis      float64   `json:"p50_ms"`
	P99Millis      float64   `json:"p99_ms"`
}

func summarise(samples []sample) (f figures) {
	var cpu, millis []float64
	for _, s := range samples {
		calls := float64(len(s.latencies))
		f.Rounds, cpu = append(f.Rounds, calls/s.elapsed.Seconds()), append(cpu, s.cpu.Seconds()*1e6/calls)
		for _, d := range s.latencies {
			millis = append(millis, d.Seconds()*1e3)
		}
	}
	f.CallsPerSecond, f.CPUMicros = quantile(f.Rounds, 0.5), quantile(cpu, 0.5)
	f.P50Millis, f.P99Millis = quantile(millis, 0.5), quantile(millis, 0.99)
	return f
}

// over compares rates round by round, so that drift in the machine's speed cancels out.
func (f figures) over(other figures) float64 {
	ratios := make([]float64, len(f.Rounds))
	for i, rate := range f.Rounds {
		ratios[i] = rate / other.Rounds[i]
	}
	return quantile(ratios, 0.5)
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	low := int(at)
	return sorted[low] + (at-float64(low))*(sorted[min(low+1, len(sorted)-1)]-sorted[low])
}
