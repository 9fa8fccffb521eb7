package store

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"plabatch/internal/dataset"
)

// Partition is a Hive partition: a folder named column=value.
type Partition struct {
	Column string
	Value  dataset.Value
}

// nullPartitions are how Hive and its followers spell null, and how DuckDB does up to 1.4.
var nullPartitions = []string{"__HIVE_DEFAULT_PARTITION__", "NULL"}

func isPartition(folder string) bool { return strings.IndexByte(folder, '=') > 0 }

// partitions reads the folders of a file's slash path. The innermost value of a column counts.
func partitions(path string) []Partition {
	var found []Partition
	for folder := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		if !isPartition(folder) {
			continue
		}
		column, text, _ := strings.Cut(folder, "=")
		partition := Partition{unescape(column), dataset.Value{Null: true}}
		if !slices.Contains(nullPartitions, text) {
			partition.Value = dataset.Value{Text: unescape(text)}
		}
		found = withPartition(found, partition)
	}
	return found
}

// withPartition adds a partition, in place of any outer one of the same column.
func withPartition(outer []Partition, inner Partition) []Partition {
	return append(slices.DeleteFunc(outer, func(p Partition) bool { return p.Column == inner.Column }), inner)
}

// unescape decodes %XX. Its result is always UTF-8, which Parquet's strings must be.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	if utf8.ValidString(text) {
		return text
	}
	return url.PathEscape(text)
}

// ownPartitions returns the partition folders that a folder's path ends in, such as year=2024/ for
// sales/year=2024/. They count too, since that is what a shell makes of sales/year=*.
func ownPartitions(folder string) string {
	parts := strings.Split(strings.TrimRight(folder, "/"), "/")
	first := len(parts)
	for first > 0 && isPartition(parts[first-1]) {
		first--
	}
	return strings.Join(parts[first:], "/") + "/"
}
