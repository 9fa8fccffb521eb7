package modelfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// maxInlineFooter is the most JSON that goes in a Parquet footer. Every reader of the file has to decode that, and
// none takes over 100 MB.
const maxInlineFooter = 16 << 20

// externalFooter takes the place of a footer that is stored between the last row group and Parquet's own footer.
type externalFooter struct {
	Version int   `json:"version"`
	Offset  int64 `json:"footer_offset"`
	Length  int64 `json:"footer_length"`
}

func closeParquet(file *tablefile.ParquetWriter, footer *model.Footer) error {
	encoded, err := json.Marshal(footer)
	if err == nil && len(encoded) > maxInlineFooter {
		external := externalFooter{Version: footer.Version, Length: int64(len(encoded))}
		if external.Offset, err = file.WriteBytes(encoded); err == nil {
			encoded, err = json.Marshal(external)
		}
	}
	if err != nil {
		return err
	}
	return file.Close(store.ModelsKey, string(encoded))
}

// streamSchema returns a schema that holds the footer.
func streamSchema(columns *arrow.Schema, footer *model.Footer) (*arrow.Schema, error) {
	const limit = columnar.MaxFooterBytes - 1<<20 // the columns need the rest of the message
	encoded, err := json.Marshal(footer)
	if len(encoded) > limit {
		return nil, fmt.Errorf("the vocabularies take over %d MiB, which is too much for an Arrow stream: write to a file with --out", limit>>20)
	}
	return arrow.NewSchema(columns.Fields(), new(arrow.NewMetadata([]string{store.ModelsKey}, []string{string(encoded)}))), err
}

// readFooter decodes the text under store.ModelsKey, or the footer that it points to.
func readFooter(from columnar.Storage, text string) (*model.Footer, error) {
	const maxPointerBytes = 128
	var external externalFooter
	if len(text) > maxPointerBytes || json.Unmarshal([]byte(text), &external) != nil || external.Length <= 0 {
		return model.ParseFooter([]byte(text))
	}
	encoded := make([]byte, min(external.Length, from.Size()))
	if _, err := from.ReadAt(encoded, max(external.Offset, 0)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.HasPrefix(encoded, []byte(`{"version":`)) {
		return nil, errors.New("its vocabularies are missing, as when another tool has rewritten it: use the file that train wrote")
	}
	return model.ParseFooter(encoded)
}
