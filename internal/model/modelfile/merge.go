package modelfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// Part is a models file to be joined with others.
type Part struct {
	*model.File
	Path string // for messages
}

// MergeShards joins every shard of one run into the file that a single run writes.
func MergeShards(parts []Part) (*model.File, error) {
	if err := checkShards(parts); err != nil {
		return nil, err
	}
	parts = slices.SortedFunc(slices.Values(parts), func(a, b Part) int { return a.Shard.Index - b.Shard.Index })
	inputs := slices.Clone(parts[0].Inputs)
	for _, part := range parts[1:] {
		if err := cmp.Or(sameRun(parts[0], part), mergeInputs(inputs, part)); err != nil {
			return nil, err
		}
	}
	if at := slices.IndexFunc(parts, func(part Part) bool { return part.InputDigest != parts[0].InputDigest }); at >= 0 {
		return nil, finding.Mismatch.Errorf("%q and %q were trained on different data: train the outdated shard again", parts[0].Path, parts[at].Path)
	}
	return join(parts, inputs, func(_ *model.Classifier, m *model.Model) string { return m.Name })
}

// MergeDisjoint joins whole runs that have the same settings and columns, and no group in common.
func MergeDisjoint(parts []Part) (*model.File, error) {
	var inputs []model.Input
	indices := map[string]int{}
	for _, part := range parts {
		if part.Shard.Count > 1 {
			return nil, finding.Mismatch.Errorf("%q is shard %s of a run: merge its shards without --disjoint", part.Path, part.Shard)
		}
		if part.Settings.Fallback > 0 {
			return nil, finding.Mismatch.Errorf("%q was trained with --fallback, whose pooled classifier needs every group in one run", part.Path)
		}
		if err := sameRun(parts[0], part); err != nil {
			if differentColumn("features", parts[0].Columns.Features, part.Columns.Features) != "" {
				err = fmt.Errorf("%w; give each run of train --disjoint, and name only categories whose values are in every run", err)
			}
			return nil, err
		}
		for _, input := range part.Inputs {
			// All streams share a name. Add their rows, and drop the digest.
			if at, known := indices[input.Name]; known {
				inputs[at] = model.Input{Name: input.Name, Rows: inputs[at].Rows + input.Rows}
			} else {
				indices[input.Name], inputs = len(inputs), append(inputs, input)
			}
		}
	}
	return join(parts, inputs, func(c *model.Classifier, _ *model.Model) string { return parts[0].GroupName(c.File, c.Key) })
}

func checkShards(parts []Part) error {
	first, paths := parts[0], map[int]string{}
	for _, part := range parts {
		earlier, repeated := paths[part.Shard.Index]
		switch {
		case part.Shard.Count == 0 && len(parts) > 1:
			return finding.Mismatch.Errorf("%q is a whole run, not a shard: --disjoint joins whole runs over different groups", part.Path)
		case part.Shard.Count != first.Shard.Count:
			return finding.Mismatch.Errorf("%q is shard %s, but %q is shard %s: they are not of one run", first.Path, first.Shard, part.Path, part.Shard)
		case repeated:
			return finding.Mismatch.Errorf("shard %s is repeated, in %q and %q", part.Shard, earlier, part.Path)
		}
		paths[part.Shard.Index] = part.Path
	}
	const maxNamed = 8
	var missing []string
	for index := 0; index < first.Shard.Count && len(missing) < maxNamed; index++ {
		if _, ok := paths[index]; !ok {
			missing = append(missing, model.Shard{Index: index, Count: first.Shard.Count}.String())
		}
	}
	if more := first.Shard.Count - len(parts) - len(missing); more > 0 {
		missing = append(missing, fmt.Sprintf("and %d more", more))
	}
	if len(missing) > 0 {
		return finding.Mismatch.Errorf("shards are missing: %s", strings.Join(missing, ", "))
	}
	return nil
}

// sameRun returns an error that names the first setting or column in which two parts differ.
func sameRun(a, b Part) error {
	if a.Version != b.Version {
		return finding.Mismatch.Errorf("%q and %q do not match: their format versions are %d and %d; train them with one release", a.Path, b.Path, a.Version, b.Version)
	}
	asList := func(column *feature.Column) []feature.Column {
		if column == nil {
			return nil
		}
		return []feature.Column{*column}
	}
	difference := cmp.Or(
		differentSetting(a.Settings, b.Settings),
		differentColumn("features", a.Columns.Features, b.Columns.Features),
		differentColumn("labels", a.Columns.Labels, b.Columns.Labels),
		differentColumn("--by columns", a.Columns.By, b.Columns.By),
		differentColumn("--id columns", asList(a.Columns.ID), asList(b.Columns.ID)),
		differentColumn("--weight columns", asList(a.Columns.Weight), asList(b.Columns.Weight)),
		differentConditions("--where", a.Columns.Where, b.Columns.Where),
		differentConditions("--holdout-where", a.Columns.HoldoutWhere, b.Columns.HoldoutWhere),
	)
	if difference == "" && !slices.Equal(a.Columns.Null, b.Columns.Null) {
		difference = "their --null texts differ"
	}
	if difference != "" {
		return finding.Mismatch.Errorf("%q and %q do not match: %s", a.Path, b.Path, difference)
	}
	return nil
}

func differentSetting(a, b model.Settings) string {
	var fields [2]map[string]json.RawMessage
	for i, settings := range [...]model.Settings{a, b} {
		encoded, _ := json.Marshal(settings) // they were read from JSON, so the round trip cannot fail
		_ = json.Unmarshal(encoded, &fields[i])
	}
	for _, name := range append(slices.Sorted(maps.Keys(fields[0])), slices.Sorted(maps.Keys(fields[1]))...) {
		if first, second := fields[0][name], fields[1][name]; !bytes.Equal(first, second) {
			return fmt.Sprintf("their settings differ: %s is %s and %s", name, cmp.Or(string(first), "unset"), cmp.Or(string(second), "unset"))
		}
	}
	return ""
}

func differentConditions(flag string, a, b []feature.Condition) string {
	if slices.Equal(a, b) {
		return ""
	}
	return "their " + flag + " conditions differ"
}

func differentColumn(role string, a, b []feature.Column) string {
	if !slices.EqualFunc(a, b, func(x, y feature.Column) bool { return x.Name == y.Name }) {
		return "their " + role + " differ"
	}
	for i, column := range a {
		switch other := b[i]; {
		case column.Type != other.Type:
			return fmt.Sprintf("column %q is %s and %s", column.Name, column.Type, other.Type)
		case !slices.Equal(column.Values, other.Values) && !column.Traits().Levels && !other.Traits().Levels:
			return fmt.Sprintf("the classes of %q differ; give every run the same --classes", column.Name)
		case !reflect.DeepEqual(column, other):
			return fmt.Sprintf("column %q gives different features", column.Name)
		}
	}
	return ""
}

// mergeInputs fills in the row counts and digests of the inputs that a shard read, and checks them against the other
// shards'.
func mergeInputs(inputs []model.Input, part Part) error {
	if !slices.EqualFunc(inputs, part.Inputs, func(a, b model.Input) bool { return a.Name == b.Name }) {
		return finding.Mismatch.Errorf("%q does not match the other shards: it has other input files", part.Path)
	}
	for i, input := range part.Inputs {
		known := &inputs[i]
		known.Rows, known.Digest = cmp.Or(known.Rows, input.Rows), cmp.Or(known.Digest, input.Digest)
		if known.Rows != cmp.Or(input.Rows, known.Rows) || known.Digest != cmp.Or(input.Digest, known.Digest) {
			return finding.Mismatch.Errorf("%q does not match the other shards: the input %q changed between them", part.Path, input.Name)
		}
	}
	return nil
}

// join concatenates the parts, in the order of a single run. Models with the same ownerName must come from one part.
func join(parts []Part, inputs []model.Input, ownerName func(*model.Classifier, *model.Model) string) (*model.File, error) {
	footer := model.Footer{Version: parts[0].Version, Settings: parts[0].Settings, Columns: parts[0].Columns, Inputs: inputs, Units: parts[0].Units}
	var classifiers []*model.Classifier
	owners, count := map[string]int{}, 0
	for at, part := range parts {
		footer.Withheld = append(footer.Withheld, part.Withheld...)
		for _, c := range part.Classifiers {
			if c.Stale != nil {
				c = footer.AddStale(part.Footer, c, c.Stale.Reason, c.Stale.Runs)
			}
			for _, m := range c.Models {
				name := ownerName(c, m)
				if earlier, known := owners[name]; known && earlier != at {
					return nil, finding.Mismatch.Errorf("%q and %q both hold %s", parts[earlier].Path, part.Path, describeOwner(name))
				}
				owners[name] = at
			}
			copied := *c
			copied.Models = slices.Clone(c.Models)
			classifiers, count = append(classifiers, &copied), count+len(c.Models)
		}
	}
	if count > model.MaxModels {
		return nil, finding.PastLimit.Errorf("together they are past the limit of %d models", model.MaxModels)
	}
	classifiers, err := joinParts(classifiers)
	slices.Sort(footer.Withheld)
	SortClassifiers(&footer, classifiers)
	return &model.File{Footer: &footer, Classifiers: classifiers}, err
}

func describeOwner(name string) string {
	if name == "" {
		return "the one group of a run without --by or --per-file"
	}
	return strconv.Quote(name)
}

// SortClassifiers puts classifiers and their models in a models file's order: by file, key, label, class and sweep.
func SortClassifiers(f *model.Footer, classifiers []*model.Classifier) {
	files, sweeps := map[string]int{}, map[model.Sweep]int{}
	for i, input := range f.Inputs {
		files[input.Name] = i
	}
	for i, sweep := range f.Settings.Sweeps() {
		sweeps[sweep] = i
	}
	for _, c := range classifiers {
		slices.SortStableFunc(c.Models, func(a, b *model.Model) int { return cmp.Or(a.Compare(b.Task), sweeps[a.Sweep]-sweeps[b.Sweep]) })
	}
	slices.SortStableFunc(classifiers, func(a, b *model.Classifier) int {
		if a.File != b.File {
			return cmp.Or(files[a.File.Text]-files[b.File.Text], strings.Compare(a.File.Text, b.File.Text))
		}
		for i, column := range f.Columns.By {
			if a.Key[i] != b.Key[i] {
				return column.Compare(a.Key[i], b.Key[i])
			}
		}
		return a.Label - b.Label
	})
}
