package store

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// The keys that mark our own outputs in a Parquet footer.
const (
	ModelsKey      = "plabatch.models"
	EvaluationKey  = "plabatch.evaluation"
	SuspectsKey    = "plabatch.suspects"
	PredictionsKey = "plabatch.predictions"
)

// maxFooter bounds what a damaged length can make HasKey allocate.
const maxFooter = 256 << 20

// StartsWith reports whether a file begins with the given text.
func StartsWith(r io.ReaderAt, start string) bool {
	found := make([]byte, len(start))
	n, _ := r.ReadAt(found, 0) // a short or unreadable file does not
	return string(found[:n]) == start
}

// HasKey reports whether r is a Parquet file with the given key in its footer.
func HasKey(r Reader, key string) (found bool) {
	var tail [8]byte
	end := r.Size() - int64(len(tail))
	if _, err := r.ReadAt(tail[:], end); err != nil || string(tail[4:]) != "PAR1" {
		return false
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if length > min(end, maxFooter) {
		return false
	}
	footer := make([]byte, length)
	// Thrift stores strings verbatim, so the footers of data files need no parsing.
	if _, err := r.ReadAt(footer, end-length); err != nil || !bytes.Contains(footer, []byte(key)) {
		return false
	}
	// Arrow panics on some schemas, but on none that we write.
	defer func() { _ = recover() }()
	parsed, err := metadata.NewFileMetaData(footer, nil)
	return err == nil && parsed.KeyValueMetadata().FindValue(key) != nil
}
