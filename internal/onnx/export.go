package onnx

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"plabatch/internal/classify"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// IndexName is the file that lists a folder's classifiers.
const IndexName = "index.json"

// index is the content of IndexName. Its first field marks it as ours.
type index struct {
	Version     int      `json:"plabatch_export"`
	Features    []string `json:"features,omitempty"` // if all the graphs take the same
	Inputs      []input  `json:"inputs,omitempty"`
	Classifiers []Entry  `json:"classifiers"`
}

const (
	indexStart = "{\n  \"plabatch_export\":"
	// staging holds the new files until all are written, so that a full disk leaves the old export whole.
	staging = ".plabatch-export"
)

// Counts says how many ONNX files an export wrote and removed.
type Counts struct{ Written, Removed int }

// Export writes the files of each classifier, none of which may have failed, and an index of them. It
// removes the files of an earlier export that are now outdated. It never replaces or removes a file that
// it did not write.
func Export(ctx context.Context, folder string, footer *model.Footer, classifiers []*classify.Classifier) (counts Counts, err error) {
	e, err := newEncoder(footer)
	if err != nil {
		return counts, err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return counts, err
	}
	isIndex := func(old store.Reader) bool { return store.StartsWith(old, indexStart) }
	output, err := store.Claim(ctx, filepath.Join(folder, IndexName), isIndex)
	if err != nil {
		return counts, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(filepath.Join(folder, staging)), output.Close()) }()

	outdated, err := earlierFiles(folder)
	if err != nil {
		return counts, err
	}
	entries := make([]Entry, len(classifiers))
	var names []string
	for i, c := range classifiers {
		entries[i] = e.describe(c)
		names = append(names, entries[i].paths()...)
	}
	for _, name := range names {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !outdated[name] {
			return counts, fmt.Errorf("cannot write %q: %w", path, store.ErrForeign)
		}
		delete(outdated, name)
	}
	if err := e.stage(ctx, filepath.Join(folder, staging), classifiers, entries); err != nil {
		return counts, err
	}
	draft, err := output.Create()
	if err != nil {
		return counts, err
	}
	if err := e.writeIndex(draft, entries); err != nil {
		return counts, err
	}
	if err := swap(folder, names, outdated); err != nil {
		return counts, err
	}
	// The files are in place, so the index must follow even after an interruption.
	return Counts{len(names), len(outdated)}, draft.Publish(context.WithoutCancel(ctx))
}

func (e *encoder) writeIndex(to io.Writer, entries []Entry) error {
	listed := index{Version: 1, Inputs: e.inputs, Classifiers: entries}
	if e.sharesFeatures() {
		listed.Features = e.features
	}
	listing := json.NewEncoder(to)
	listing.SetIndent("", "  ")
	return listing.Encode(listed)
}

// stage writes every classifier's files in a new folder.
func (e *encoder) stage(ctx context.Context, folder string, classifiers []*classify.Classifier, entries []Entry) error {
	if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o777)); err != nil {
		return err
	}
	for i, c := range classifiers {
		files, err := e.encode(c, entries[i])
		if err != nil {
			return err
		}
		for k, name := range entries[i].paths() {
			if err := os.WriteFile(filepath.Join(folder, name), files[k], 0o666); err != nil {
				return err
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

func swap(folder string, names []string, outdated map[string]bool) error {
	for _, name := range names {
		if err := os.Rename(filepath.Join(folder, staging, name), filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	for name := range outdated {
		if err := os.Remove(filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	return nil
}

// earlierFiles returns the files that an export wrote in the folder. It goes by their content, since
// an index can be lost or edited.
func earlierFiles(folder string) (map[string]bool, error) {
	listed, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	ours := map[string]bool{}
	for _, entry := range listed {
		if !entry.Type().IsRegular() || !strings.HasSuffix(entry.Name(), extension) {
			continue
		}
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		if store.StartsWith(file, string(header(entry.Name()))) {
			ours[entry.Name()] = true
		}
		file.Close()
	}
	return ours, nil
}

const (
	extension = ".onnx"
	maxStem   = 80
)

var (
	unsafeRun = regexp.MustCompile(`[^a-z0-9_]+`)
	// deviceName matches the names that Windows keeps for itself, whatever their extension.
	deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)$`)
)

// fileName returns a classifier's name if it is safe on any file system. Otherwise it returns the
// safe parts, in lower case, with a hash of the whole. Only those have a hyphen.
func fileName(classifier string) string {
	stem := strings.Trim(unsafeRun.ReplaceAllString(strings.ToLower(classifier), "_"), "_")
	stem = stem[:min(len(stem), maxStem)]
	if stem == classifier && !deviceName.MatchString(stem) {
		return stem + extension
	}
	if stem == "" {
		stem = "model"
	}
	hash := sha256.Sum256([]byte(classifier))
	return fmt.Sprintf("%s-%x%s", stem, hash[:8], extension)
}
