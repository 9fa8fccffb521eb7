package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"plabatch/internal/dataset"
)

// Hugging Face's save_to_disk writes the first two for a Dataset, and the last for a DatasetDict.
const (
	datasetState  = "state.json"
	datasetInfo   = "dataset_info.json"
	datasetSplits = "dataset_dict.json"
)

// splitColumn is the partition that tells the splits of a DatasetDict apart.
const splitColumn = "split"

// maxRecord is far above the size of any of them. A larger one belongs to something else.
const maxRecord = 16 << 20

// datasetCache matches the copies of rows that Dataset.map and its kin leave beside the originals,
// also in the download cache, which has no state.json.
var datasetCache = regexp.MustCompile(`^cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow$`)

// readRecord decodes the JSON file at address if it mentions the key, and reports whether it does.
func readRecord[T any](ctx context.Context, v volume, address, key string, into *T) (bool, error) {
	f, exists, err := v.stat(ctx, address)
	if err != nil {
		return false, readError(address, err)
	}
	if !exists || f.Size > maxRecord {
		return false, nil
	}
	r, err := f.Open(ctx)
	if err != nil {
		return false, err
	}
	defer r.Close()
	text := make([]byte, f.Size)
	if _, err := r.ReadAt(text, 0); err != nil || !bytes.Contains(text, []byte(`"`+key+`"`)) {
		return false, err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return false, fmt.Errorf("%q is damaged: %w", address, err)
	}
	return true, nil
}

// savedDataset returns the Dataset in a folder, or nil if its state.json is another program's.
func (t *tables) savedDataset(ctx context.Context, root string) (*table, error) {
	var state struct {
		Files   []struct{ Filename string } `json:"_data_files"`
		Indices []json.RawMessage           `json:"_indices_data_files"`
	}
	if found, err := readRecord(ctx, t.volume, root+datasetState, "_data_files", &state); !found {
		// Many programs keep a state.json, which may be private or changing. It must not stop a run.
		if errors.As(err, new(*ReadError)) && ctx.Err() == nil {
			if _, saved, looking := t.stat(ctx, root+datasetInfo); !saved && (looking == nil || denied(looking)) {
				err = nil
			}
		}
		return nil, err
	}
	found := &table{format: "Hugging Face dataset", root: root, extension: ".arrow", flat: true, live: map[string]liveFile{}}
	for _, f := range state.Files {
		if !fs.ValidPath(f.Filename) || strings.Contains(f.Filename, "/") {
			return nil, fmt.Errorf("%q is damaged: %q is not a file's name", root+datasetState, f.Filename)
		}
		found.live[f.Filename] = liveFile{}
	}
	if len(state.Indices) > 0 {
		found.refusal = fmt.Errorf("cannot read the Hugging Face dataset at %q, since it selects its rows by indices; load it and save it again", root)
	}
	return found, nil
}

// withSplits follows the DatasetDicts that a search has entered. It names each file's split, and
// drops the splits that an earlier save has left behind.
func (t *tables) withSplits(ctx context.Context, l *listing, entries []entry) ([]entry, error) {
	splits := map[string][]string{}
	for _, base := range l.marked {
		if folder := l.address + base; slices.Contains(t.markers[folder], datasetSplits) {
			var record struct{ Splits []string }
			if _, err := readRecord(ctx, t.volume, folder+datasetSplits, "splits", &record); err != nil {
				return nil, err
			}
			splits[folder] = record.Splits
		}
	}
	kept := entries[:0]
	for _, e := range entries {
		folder := parent(e.address)
		if names := splits[parent(folder)]; names != nil && t.byRoot[folder] != nil {
			if !slices.Contains(names, path.Base(folder)) {
				continue
			}
			e.Partitions = withPartition(e.Partitions, Partition{splitColumn, dataset.Value{Text: path.Base(folder)}})
		}
		kept = append(kept, e)
	}
	return kept, nil
}
