package delta

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

var (
	commitName = regexp.MustCompile(`^(\d{20})\.json$`)
	// A checkpoint is one classic file, numbered parts and their count, or one file with a UUID.
	checkpointName = regexp.MustCompile(`^(\d{20})\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:parquet|json))$`)
)

// latestSegment names the files of the newest complete checkpoint, if any, and the commits after it.
// It does not need _last_checkpoint, which may be stale, since it has the whole listing.
func latestSegment(sizes map[string]int64) (checkpoint, commits []string, err error) {
	type partSet struct{ version, count int64 }
	parts := map[partSet][]string{}
	restored, latest := int64(-1), int64(-1)
	for name, size := range sizes {
		if match := commitName.FindStringSubmatch(name); match != nil {
			latest = max(latest, number(match[1]))
		}
		match := checkpointName.FindStringSubmatch(name)
		if match == nil || size == 0 {
			continue
		}
		set, names := partSet{number(match[1]), number(match[2])}, []string{name}
		if set.count > 1 {
			parts[set] = append(parts[set], name)
			names = parts[set]
		}
		latest = max(latest, set.version)
		if int64(len(names)) >= set.count && set.version > restored {
			restored, checkpoint = set.version, names
		}
	}
	if latest < 0 {
		return nil, nil, errors.New("its log has no commits")
	}
	for version := restored; version < latest; version++ {
		name := fmt.Sprintf("%020d.json", version+1)
		if _, found := sizes[name]; !found {
			return nil, nil, fmt.Errorf("its log lacks %s, and no complete checkpoint covers it", name)
		}
		commits = append(commits, name)
	}
	slices.Sort(checkpoint)
	return checkpoint, commits, nil
}

// number reads digits. None give 0, and too many give the largest number.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
