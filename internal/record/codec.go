package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"sync"
)

// Format is the version of the stored form that this build writes, and the newest that it reads.
const Format = 1

// maxUnpacked is far above any real record. It keeps a damaged one from exhausting memory.
const maxUnpacked = 1 << 30

// DamagedError means that a stored record cannot be read, and never will be.
type DamagedError struct{ Err error }

func (e *DamagedError) Error() string { return "the record is damaged: " + e.Err.Error() }
func (e *DamagedError) Unwrap() error { return e.Err }

// NewerError means that a later release wrote the record.
type NewerError struct{ Format int }

func (e *NewerError) Error() string {
	return fmt.Sprintf("the record has format %d, and this agent reads up to %d; upgrade the agent", e.Format, Format)
}

// A gzip writer holds about a megabyte of tables.
var writers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func pack(text []byte) ([]byte, error) {
	var packed bytes.Buffer
	w := writers.Get().(*gzip.Writer)
	defer writers.Put(w)
	w.Reset(&packed)
	if _, err := w.Write(text); err != nil {
		return nil, err
	}
	err := w.Close()
	return packed.Bytes(), err
}

// unpack returns a record, or a *DamagedError. gzip's checksum covers all parts together.
func unpack(packed []byte) (*Record, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, &DamagedError{err}
	}
	text, err := io.ReadAll(io.LimitReader(r, maxUnpacked))
	if err != nil {
		return nil, &DamagedError{err}
	}
	record := &Record{Inventory: Inventory{}}
	if err := json.Unmarshal(text, record); err != nil {
		return nil, &DamagedError{fmt.Errorf("it is not valid JSON (%T)", err)} // The text could quote a Secret.
	}
	return record, nil
}
