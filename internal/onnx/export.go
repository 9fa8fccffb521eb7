package onnx

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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
	Null        []string `json:"null,omitempty"` // what the caller must give as missing
	Classifiers []Entry  `json:"classifiers"`
}

const (
	indexStart = "{\n  \"plabatch_export\":"
	// stagingPrefix starts the name of a folder that holds the new files until all are in place.
	stagingPrefix = ".plabatch-export"
	// copySuffix marks the staged copy of a file that is renamed into place.
	copySuffix = ".copy"
)

// Counts says how many ONNX files an export wrote and removed.
type Counts struct{ Written, Removed int }

// Export writes the files of each classifier, none of which may have failed, and an index of them. It removes the
// outdated files of an earlier export, and never touches a file that it did not write. If it is interrupted, the index
// names only old files or only new ones.
func Export(ctx context.Context, folder string, footer *model.Footer, classifiers []*classify.Rule) (counts Counts, err error) {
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
	defer func() { err = errors.Join(err, output.Close()) }()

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
	// The index names the staged files while the old ones are replaced.
	staging := stagingPrefix + "-" + rand.Text()
	if err = e.stage(ctx, filepath.Join(folder, staging), classifiers, entries); err == nil {
		err = e.publishIndex(ctx, output, staging, entries)
	}
	if err != nil {
		return counts, errors.Join(err, os.RemoveAll(filepath.Join(folder, staging)))
	}
	if err := swap(folder, staging, names, outdated); err != nil {
		return counts, err
	}
	// The old export is gone, so an interruption must not stop this.
	if err := e.publishIndex(context.WithoutCancel(ctx), output, "", entries); err != nil {
		return counts, err
	}
	stale, err := fs.Glob(os.DirFS(folder), stagingPrefix+"*")
	for _, name := range stale {
		err = errors.Join(err, os.RemoveAll(filepath.Join(folder, name)))
	}
	return Counts{len(names), len(outdated)}, err
}

// publishIndex lists the entries, with their files in a subfolder if one is given.
func (e *encoder) publishIndex(ctx context.Context, output *store.Output, subfolder string, entries []Entry) error {
	listed := index{Version: 1, Inputs: e.inputs, Null: e.footer.Columns.Null}
	for _, entry := range entries {
		if entry.Path = filepath.Join(subfolder, entry.Path); entry.ColumnsPath != "" {
			entry.ColumnsPath = filepath.Join(subfolder, entry.ColumnsPath)
		}
		listed.Classifiers = append(listed.Classifiers, entry)
	}
	if e.sharesFeatures() {
		listed.Features = e.features
	}
	draft, err := output.Create()
	if err != nil {
		return err
	}
	listing := json.NewEncoder(draft)
	listing.SetIndent("", "  ")
	if err := listing.Encode(listed); err != nil {
		return err
	}
	return draft.Publish(ctx)
}

// stage writes every classifier's files in a new folder. It writes each twice, since not every file
// system has hard links.
func (e *encoder) stage(ctx context.Context, folder string, classifiers []*classify.Rule, entries []Entry) error {
	if err := os.Mkdir(folder, 0o777); err != nil {
		return err
	}
	for i, c := range classifiers {
		files, err := e.generations[c.Generation].encode(c, entries[i])
		if err != nil {
			return err
		}
		for k, name := range entries[i].paths() {
			path := filepath.Join(folder, name)
			if err := cmp.Or(os.WriteFile(path, files[k], 0o666), os.WriteFile(path+copySuffix, files[k], 0o666), context.Cause(ctx)); err != nil {
				return err
			}
		}
	}
	return nil
}

// swap moves the staged copies into place, and removes the outdated files.
func swap(folder, staging string, names []string, outdated map[string]bool) error {
	for _, name := range names {
		if err := os.Rename(filepath.Join(folder, staging, name+copySuffix), filepath.Join(folder, name)); err != nil {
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

// earlierFiles returns the files that an earlier export wrote in the folder. It checks their content, since the index
// may be lost or edited.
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

// fileName returns a classifier's name if it is safe on any file system. Otherwise it returns the safe parts in lower
// case, a hyphen and a hash. Safe names have no hyphen, so the two kinds cannot collide.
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
