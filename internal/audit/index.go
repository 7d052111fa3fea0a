package audit

import (
	"context"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/store"
)

// The index covers whole blocks of records, after they are committed. For each
// block it lists which records have each term. The lists are spread over buckets
// by the term's hash, so a search reads a small part of the index, and indexing
// writes one row for every 62 records.
//
// The index only says where to look. A block without one is read in full, and
// every candidate is checked against the record itself.
const (
	blockSize  = 2048
	bucketBits = 5
)

func bucketOf(hash uint32) int64 { return int64(hash >> (32 - bucketBits)) }

// postings maps a term's hash to the places in a block of the records that have it.
type postings map[uint32][]uint16

// encode returns each bucket as entries of a hash, a count and that many places.
func (p postings) encode() [][]byte {
	buckets := slices.Repeat([][]byte{{}}, 1<<bucketBits)
	for hash, places := range p {
		b := binary.LittleEndian.AppendUint32(buckets[bucketOf(hash)], hash)
		b = binary.LittleEndian.AppendUint16(b, uint16(len(places)))
		for _, place := range places {
			b = binary.LittleEndian.AppendUint16(b, place)
		}
		buckets[bucketOf(hash)] = b
	}
	return buckets
}

// places is a set of places in a block.
type places [blockSize / 64]uint64

func (s *places) has(place int64) bool { return s[place/64]>>(place%64)&1 == 1 }

// addListed adds the places that an encoded bucket lists for hash.
func (s *places) addListed(bucket []byte, hash uint32) {
	for len(bucket) >= 6 {
		end := min(len(bucket), 6+2*int(binary.LittleEndian.Uint16(bucket[4:])))
		if binary.LittleEndian.Uint32(bucket) == hash {
			for i := 6; i+2 <= end; i += 2 {
				place := binary.LittleEndian.Uint16(bucket[i:]) % blockSize
				s[place/64] |= 1 << (place % 64)
			}
		}
		bucket = bucket[end:]
	}
}

// Index brings the tenant's search index up to date. Any process may run it, at any time.
func (l *Log) Index(ctx context.Context, tenant config.TenantID) error {
	next, size, err := l.extent(ctx, tenant)
	for ; err == nil && (next+1)*blockSize <= size; next++ {
		err = l.indexBlock(ctx, tenant, next)
	}
	return err
}

// KeepIndexed indexes every tenant's log, and then each block that this process
// fills, until ctx ends. A block that fails is tried again with the tenant's next.
func (l *Log) KeepIndexed(ctx context.Context, failed func(config.TenantID, error)) {
	for tenant := range l.tenants {
		l.noteFilled(tenant)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case tenant := <-l.filled:
			l.tenants[tenant].listed.Store(false)
			if err := l.Index(ctx, tenant); err != nil && ctx.Err() == nil {
				failed(tenant, err)
			}
		}
	}
}

// noteFilled never blocks, since the channel has room for every tenant.
func (l *Log) noteFilled(tenant config.TenantID) {
	if !l.tenants[tenant].listed.Swap(true) {
		l.filled <- tenant
	}
}

// Size returns how many records the tenant's log has in storage.
func (l *Log) Size(ctx context.Context, tenant config.TenantID) (int64, error) {
	_, size, err := l.extent(ctx, tenant)
	return size, err
}

// extent returns how many blocks are indexed, and how many records are stored.
func (l *Log) extent(ctx context.Context, tenant config.TenantID) (blocks, size int64, err error) {
	err = l.db.Read(ctx, tenant, func(tx *store.Tx) error {
		last, err := tx.AuditBatchesUpTo(math.MaxInt64, 1)
		if len(last) > 0 {
			_, size = span(last[0].Records, last[0].FirstSeq)
			blocks, err = tx.NextAuditBlock()
		}
		return err
	})
	return blocks, size, err
}

func (l *Log) indexBlock(ctx context.Context, tenant config.TenantID, n int64) error {
	var (
		block = store.AuditBlock{Number: n}
		found = make(postings, 2*blockSize)
		hours = tally{}
		terms []term
	)
	err := l.skim(ctx, tenant, n*blockSize, (n+1)*blockSize, func(seq int64, g *gist) {
		if hours.count(g); block.First.IsZero() || g.Time.Before(block.First) {
			block.First = g.Time
		}
		if g.Time.After(block.Last) {
			block.Last = g.Time
		}
		terms = g.appendTerms(terms[:0])
		for _, t := range terms {
			hash, place := t.hash(), uint16(seq%blockSize)
			if list := found[hash]; len(list) == 0 || list[len(list)-1] != place {
				found[hash] = append(list, place)
			}
		}
	})
	if err != nil {
		return err
	}
	if block.Hours, err = json.Marshal(hours.list()); err != nil {
		return err
	}
	buckets := found.encode()
	return l.db.Write(ctx, tenant, func(tx *store.Tx) error { return tx.PutAuditBlock(block, buckets) })
}

// skim calls visit with each of the records [from, to), in order.
func (l *Log) skim(ctx context.Context, tenant config.TenantID, from, to int64, visit func(int64, *gist)) error {
	var g gist
	for ; from < to; from += longestRead {
		var lines []Entry
		err := l.db.Read(ctx, tenant, func(tx *store.Tx) (err error) {
			lines, err = readLines(tx, from, min(to, from+longestRead))
			return err
		})
		if err != nil {
			return err
		}
		for _, e := range lines {
			g.read(e.Line)
			visit(e.Seq, &g)
		}
	}
	return nil
}

// Hour counts the tool calls of one hour, and those of them that were not served.
type Hour struct {
	Start    time.Time `json:"start"`
	Calls    int       `json:"calls"`
	Refusals int       `json:"refusals"`
}

// tally holds hours by the Unix time of their start.
type tally map[int64]Hour

func (t tally) add(h Hour) {
	sum := t[h.Start.Unix()]
	t[h.Start.Unix()] = Hour{h.Start, sum.Calls + h.Calls, sum.Refusals + h.Refusals}
}

func (t tally) count(g *gist) {
	if g.Event != "tool.call" {
		return
	}
	h := Hour{Start: g.Time.Truncate(time.Hour), Calls: 1}
	if g.Outcome != "ok" {
		h.Refusals = 1
	}
	t.add(h)
}

func (t tally) list() []Hour {
	return slices.SortedFunc(maps.Values(t), func(a, b Hour) int { return a.Start.Compare(b.Start) })
}

// Activity returns the hours that had a call, oldest first, from the one that holds since.
func (l *Log) Activity(ctx context.Context, tenant config.TenantID, since time.Time) ([]Hour, error) {
	since = since.Truncate(time.Hour)
	indexed, size, err := l.extent(ctx, tenant)
	if err != nil {
		return nil, err
	}
	hours := tally{}
	err = l.db.Read(ctx, tenant, func(tx *store.Tx) error {
		blocks, err := tx.AuditBlocksSince(since)
		for i := 0; err == nil && i < len(blocks); i++ {
			var counted []Hour
			if blocks[i].Number < indexed { // A newer one is counted below.
				err = json.Unmarshal(blocks[i].Hours, &counted)
			}
			for _, h := range counted {
				hours.add(h)
			}
		}
		return err
	})
	if err == nil {
		err = l.skim(ctx, tenant, indexed*blockSize, size, func(_ int64, g *gist) { hours.count(g) })
	}
	return slices.DeleteFunc(hours.list(), func(h Hour) bool { return h.Start.Before(since) }), err
}
