package fno

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// A journalFile holds one line of JSON for each committed transaction.
type journalFile struct {
	file *os.File
	size int64 // Up to the end of the last whole line.
}

type journalEntry struct {
	Rows      []journalRow     `json:"rows"`
	Sequences map[string]int64 `json:"sequences"`
}

type journalRow struct {
	Set     string `json:"set"`
	Key     string `json:"key"`
	Version int64  `json:"version,omitempty"`
	Values  values `json:"values"` // Null for a deletion.
}

// open replays the file at path and records later transactions in it.
func (st *store) open(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	// A last line with no newline was never acknowledged. The next commit overwrites it.
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if err := st.replay(line); err != nil {
			return errors.Join(fmt.Errorf("%s line %d: %w", path, number, err), f.Close())
		}
	}
	st.file = &journalFile{file: f, size: int64(len(data))}
	return nil
}

func (st *store) replay(line []byte) error {
	var entry journalEntry
	if err := json.Unmarshal(line, &entry); err != nil {
		return err
	}
	for _, row := range entry.Rows {
		set, ok := Lookup(row.Set)
		if hidden := hiddenSets[row.Set]; hidden != nil {
			set = hidden
		} else if !ok {
			return fmt.Errorf("unknown entity set %q", row.Set)
		}
		var r *record
		if row.Values != nil {
			r = &record{set: set, values: row.Values, version: row.Version}
		}
		st.swap(row.Set, row.Key, r)
		st.noteCompany(r)
		st.version = max(st.version, row.Version)
	}
	for name, n := range entry.Sequences {
		st.sequences[name] = n
	}
	return nil
}

func (j *journalFile) append(tx *transaction) error {
	entry := journalEntry{Sequences: tx.sequences}
	for _, c := range tx.changes {
		row := journalRow{Set: c.set, Key: c.key}
		if c.new != nil {
			row.Version, row.Values = c.new.version, c.new.values
		}
		entry.Rows = append(entry.Rows, row)
	}
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	n, err := j.file.WriteAt(append(line, '\n'), j.size)
	if err == nil {
		err = j.file.Sync()
	}
	if err != nil {
		return errors.Join(err, j.file.Truncate(j.size))
	}
	j.size += int64(n)
	return nil
}
