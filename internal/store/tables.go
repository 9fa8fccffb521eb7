package store

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/store/delta"
)

// table is a folder whose metadata lists its live data files.
type table struct {
	format    string // for messages, such as "Delta table"
	root      string // absolute, and ending in a slash
	extension string // of its data files
	flat      bool   // its subfolders are not part of it
	live      map[string]liveFile
	refusal   error // set if none of it can be read
}

// liveFile is what a table records of one of its current files.
type liveFile struct {
	schema     *delta.Schema
	partitions []Partition
	refusal    error
}

// tableFinder finds the tables of one volume, and reads the metadata of each only once.
type tableFinder struct {
	volume
	markers map[string][]string // by folder, for those that have been looked at
	byRoot  map[string]*table   // nil for a plain folder
}

func newTableFinder(v volume) *tableFinder {
	return &tableFinder{v, map[string][]string{}, map[string]*table{}}
}

// at returns the table whose root is the folder, or nil.
func (t *tableFinder) at(ctx context.Context, folder string) (found *table, err error) {
	if found, known := t.byRoot[folder]; known {
		return found, nil
	}
	if _, known := t.markers[folder]; !known {
		if t.markers[folder], err = t.markersIn(ctx, folder); err != nil {
			return nil, err
		}
	}
	if found, err = t.recognise(ctx, folder); err == nil {
		t.byRoot[folder] = found
	}
	return found, err
}

// enclosing returns the innermost table that holds a file, and the file's path within it. A link may lead into
// or out of a table, so the file has a path as typed and one with links resolved.
func (t *tableFinder) enclosing(ctx context.Context, paths ...string) (*table, string, error) {
	for _, file := range slices.Compact(paths) {
		for folder := parent(file); folder != ""; folder = parent(folder) {
			found, err := t.at(ctx, folder)
			if err != nil || found != nil && (!found.flat || folder == parent(file)) {
				return found, file[len(folder):], err
			}
		}
	}
	return nil, "", nil
}

// parent returns the folder of an absolute path or URL, or nothing at the top.
func parent(address string) string {
	folder := address[:strings.LastIndexByte(strings.TrimSuffix(address, "/"), '/')+1]
	if folder == s3Scheme {
		return ""
	}
	return folder
}

// liveEntries applies the enclosing tables to a listing: it drops removed files, sets the recorded partitions,
// and adds live files that the listing lacks.
func (t *tableFinder) liveEntries(ctx context.Context, l *listing) ([]entry, error) {
	maps.Copy(t.markers, l.markers)
	var kept []entry
	listed := map[string]bool{}
	byRoot, err := t.searched(ctx, l)
	if err != nil {
		return nil, err
	}
	for _, e := range l.entries {
		owner, relative, err := t.enclosing(ctx, e.address, e.resolved)
		if err != nil {
			return nil, err
		}
		live := owner == nil
		if owner != nil {
			byRoot[owner.root], listed[owner.root+relative] = owner, true
			live, err = owner.admit(&e, relative)
		} else {
			err = refuseDuckLake(e.File)
		}
		if err != nil {
			return nil, err
		}
		if live {
			kept = append(kept, e)
		}
	}
	if l.search == nil {
		return kept, nil
	}
	roots := slices.Sorted(maps.Keys(byRoot))
	for _, root := range roots {
		more, err := t.unlisted(ctx, l, byRoot[root], listed)
		if err != nil {
			return nil, err
		}
		kept = append(kept, more...)
	}
	if kept, err = t.withSplits(ctx, l, kept); err == nil && len(kept) == 0 && len(roots) > 0 {
		err = fmt.Errorf("found no live files of the %s at %q in %q", byRoot[roots[0]].format, roots[0], l.search.String())
	}
	return kept, err
}

// searched returns the tables that a search started in or entered, by root.
func (t *tableFinder) searched(ctx context.Context, l *listing) (map[string]*table, error) {
	byRoot := map[string]*table{}
	if l.search == nil {
		return byRoot, nil
	}
	for _, base := range append(l.marked, "") {
		owner, _, err := t.enclosing(ctx, l.address+base+"file", l.resolved+base+"file")
		if err != nil {
			return nil, err
		}
		if owner != nil {
			byRoot[owner.root] = owner
		}
	}
	return byRoot, nil
}

// admit reports whether a file in the table's folder is to be read, and gives it its partitions.
func (t *table) admit(e *entry, relative string) (bool, error) {
	record, live := t.live[relative]
	if ending := path.Ext(relative); e.Named && !live && ending != "" && ending != t.extension {
		return true, nil // it is not one of the table's data files
	}
	switch {
	case t.refusal != nil:
		return false, t.refusal
	case !live && e.Named:
		return false, finding.InvalidOptions.Errorf("%q is not a live file of the %s at %q; name that folder, or copy the file out of it", e.Path, t.format, t.root)
	case !live:
		return false, nil
	}
	e.Schema = record.schema
	// Within a table, partitions come from its metadata and not from folder names. Folders above it still
	// count.
	overridden := slices.Concat(partitions(relative), record.partitions)
	e.Partitions = append(slices.DeleteFunc(e.Partitions, func(p Partition) bool {
		return slices.ContainsFunc(overridden, func(other Partition) bool { return other.Column == p.Column })
	}), record.partitions...)
	return true, record.refusal
}

// unlisted returns the live files that a search missed because they were committed after it. One that does not
// exist is an error.
func (t *tableFinder) unlisted(ctx context.Context, l *listing, owner *table, listed map[string]bool) ([]entry, error) {
	whole := l.search.isFolder() && strings.HasPrefix(owner.root, l.address)
	if whole && owner.refusal != nil {
		return nil, owner.refusal
	}
	var more []entry
	for _, relative := range slices.Sorted(maps.Keys(owner.live)) {
		address := owner.root + relative
		base, below := strings.CutPrefix(address, l.address)
		if !below {
			base, below = strings.CutPrefix(address, l.resolved)
		}
		if listed[address] || !below || !whole && !l.search.selects(base) {
			continue
		}
		f, exists, err := t.stat(ctx, address)
		if err != nil {
			return nil, readError(address, err)
		}
		if !exists {
			return nil, fmt.Errorf("the %s at %q lacks its live file %q", owner.format, owner.root, relative)
		}
		e := entry{File: l.search.file(base, f.Size, f.content), address: l.address + base, resolved: l.resolved + base, identity: l.resolved + base}
		if _, err := owner.admit(&e, relative); err != nil {
			return nil, err
		}
		more = append(more, e)
	}
	return more, nil
}
