package store

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"plabatch/internal/store/delta"
)

// table is a folder whose own records say which of its files hold its rows.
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

// tables finds the tables of one volume, and reads the records of each only once.
type tables struct {
	volume
	markers map[string][]string // by folder, for those that have been looked at
	byRoot  map[string]*table   // nil for a plain folder
}

func newTables(v volume) *tables { return &tables{v, map[string][]string{}, map[string]*table{}} }

// at returns the table whose root is the folder, or nil.
func (t *tables) at(ctx context.Context, folder string) (found *table, err error) {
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

// around returns the innermost table that holds a file, and the file's path within it. A link may
// lead into a table or out of one, so the file has a path as typed and one with links resolved.
func (t *tables) around(ctx context.Context, paths ...string) (*table, string, error) {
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

// liveEntries returns a listing's entries as the tables around them would have them: without dead
// files, with the recorded partitions, and with no live file missing.
func (t *tables) liveEntries(ctx context.Context, l *listing) ([]entry, error) {
	maps.Copy(t.markers, l.markers)
	var kept []entry
	listed := map[string]bool{}
	met, err := t.searched(ctx, l)
	if err != nil {
		return nil, err
	}
	for _, e := range l.entries {
		owner, within, err := t.around(ctx, e.address, e.resolved)
		if err != nil {
			return nil, err
		}
		live := owner == nil
		if owner != nil {
			met[owner.root], listed[owner.root+within] = owner, true
			live, err = owner.admit(&e, within)
		} else {
			err = refuseByName(e.File)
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
	roots := slices.Sorted(maps.Keys(met))
	for _, root := range roots {
		more, err := t.unlisted(ctx, l, met[root], listed)
		if err != nil {
			return nil, err
		}
		kept = append(kept, more...)
	}
	if kept, err = t.withSplits(ctx, l, kept); err == nil && len(kept) == 0 && len(roots) > 0 {
		err = fmt.Errorf("found no live files of the %s at %q in %q", met[roots[0]].format, roots[0], l.search.String())
	}
	return kept, err
}

// searched returns the tables that a search started in or entered, by root.
func (t *tables) searched(ctx context.Context, l *listing) (map[string]*table, error) {
	met := map[string]*table{}
	if l.search == nil {
		return met, nil
	}
	for _, base := range append(l.marked, "") {
		owner, _, err := t.around(ctx, l.address+base+"file", l.resolved+base+"file")
		if err != nil {
			return nil, err
		}
		if owner != nil {
			met[owner.root] = owner
		}
	}
	return met, nil
}

// admit reports whether a file in the table's folder is to be read, and gives it its partitions.
func (t *table) admit(e *entry, within string) (bool, error) {
	record, live := t.live[within]
	if ending := path.Ext(within); e.Named && !live && ending != "" && ending != t.extension {
		return true, nil // it only lies beside the table's files
	}
	switch {
	case t.refusal != nil:
		return false, t.refusal
	case !live && e.Named:
		return false, fmt.Errorf("%q is not a live file of the %s at %q; name that folder, or copy the file out of it", e.Path, t.format, t.root)
	case !live:
		return false, nil
	}
	e.Schema = record.schema
	// Within a table the names of folders mean nothing. Those above it still count.
	overridden := slices.Concat(partitions(within), record.partitions)
	e.Partitions = append(slices.DeleteFunc(e.Partitions, func(p Partition) bool {
		return slices.ContainsFunc(overridden, func(other Partition) bool { return other.Column == p.Column })
	}), record.partitions...)
	return true, record.refusal
}

// unlisted returns the live files that a search should have found and did not. They were committed
// after it passed, or else they are lost.
func (t *tables) unlisted(ctx context.Context, l *listing, owner *table, listed map[string]bool) ([]entry, error) {
	whole := l.search.isFolder() && strings.HasPrefix(owner.root, l.address)
	if whole && owner.refusal != nil {
		return nil, owner.refusal
	}
	var more []entry
	for _, within := range slices.Sorted(maps.Keys(owner.live)) {
		address := owner.root + within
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
			return nil, fmt.Errorf("the %s at %q lacks its live file %q", owner.format, owner.root, within)
		}
		e := entry{File: l.search.file(base, f.Size, f.content), address: l.address + base, resolved: l.resolved + base, identity: l.resolved + base}
		if _, err := owner.admit(&e, within); err != nil {
			return nil, err
		}
		more = append(more, e)
	}
	return more, nil
}
