package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// chooseRoles names the columns of each role after one file, which it returns. That is the first if
// files are pooled. Otherwise one odd file must not fail the rest, so it is the first of the commonest kind.
func (in *Input) chooseRoles(usable []*source, r Request) (*source, error) {
	candidates := usable[:1]
	if in.perFile {
		candidates = typical(usable)
	}
	var first error
	for _, s := range candidates {
		roles := roles{source: s, all: usable, flags: map[string]string{}}
		err := roles.assign(r)
		if err == nil {
			in.Columns = roles.columns
			return s, nil
		}
		if first == nil {
			first = &BadFile{s.Path, err}
		}
	}
	return nil, first
}

// typical returns the first file with each set of columns, the commonest set first.
func typical(sources []*source) (firsts []*source) {
	kinds, leaders, counts := map[*nameIndex]string{}, map[string]*source{}, map[*source]int{}
	for _, s := range sources {
		if _, ok := kinds[s.names]; !ok {
			var columns []string
			for _, field := range s.layout.Fields {
				if !field.Index {
					columns = append(columns, fmt.Sprint(fold(field.Name), field.Type.Numeric(), field.Shape))
				}
			}
			slices.Sort(columns)
			kinds[s.names] = strings.Join(columns, "\x00")
		}
		kind := kinds[s.names]
		if leaders[kind] == nil {
			leaders[kind], firsts = s, append(firsts, s)
		}
		counts[leaders[kind]]++
	}
	slices.SortStableFunc(firsts, func(a, b *source) int { return counts[b] - counts[a] })
	return firsts
}

// roles applies a request to the columns of a file.
type roles struct {
	*source
	all     []*source
	flags   map[string]string // the flag that has claimed each column
	columns dataset.Columns
}

func (r *roles) free(name string) bool { return r.flags[name] == "" }

// claim gives columns to a flag. They may already belong to one of the flags that it shares with.
func (r *roles) claim(flag string, patterns []string, shares ...string) (columns []dataset.Column, err error) {
	names, err := r.expand(patterns, func(name string) bool { return r.free(name) || slices.Contains(shares, r.flags[name]) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	for _, name := range names {
		if !r.free(name) && !slices.Contains(shares, r.flags[name]) {
			return nil, fmt.Errorf("the column %q is given to both %s and %s", name, r.flags[name], flag)
		}
		r.flags[name], columns = flag, append(columns, dataset.Column{Name: name})
	}
	return columns, nil
}

func (r *roles) claimOne(flag, name string, shares ...string) (*dataset.Column, error) {
	if name == "" {
		return nil, nil
	}
	columns, err := r.claim(flag, []string{name}, shares...)
	if err != nil {
		return nil, err
	}
	if len(columns) > 1 {
		return nil, fmt.Errorf("%s takes one column, and %q fits %d", flag, name, len(columns))
	}
	return &columns[0], nil
}

func (r *roles) assign(request Request) (err error) {
	c := &r.columns
	labels := request.Labels
	if len(labels) == 0 {
		labels = []string{"label"}
	}
	// Excluding a column takes it out of globs and of the automatic features, and no more.
	const exclude = "--exclude"
	if _, err = r.claim(exclude, request.Exclude); err != nil {
		return err
	}
	excluded := maps.Clone(r.flags)
	for _, name := range slices.Concat(labels, request.By, request.Features, []string{request.ID, request.Weight}) {
		if found := r.matches(name); len(found) == 1 {
			delete(r.flags, r.field(found[0]).Name)
		}
	}
	if c.By, err = r.claim("--by", request.By); err != nil {
		return err
	}
	if c.Weight, err = r.claimOne("--weight", request.Weight); err != nil {
		return err
	}
	if c.ID, err = r.claimOne("--id", request.ID, "--by", "--weight"); err != nil {
		return err
	}
	if c.Labels, err = r.claim("--label", labels); err != nil {
		return err
	}
	categorical, err := r.claim("--categorical", request.Categorical)
	if err != nil {
		return err
	}
	isCategorical := map[string]bool{}
	for _, column := range categorical {
		isCategorical[column.Name] = true
	}
	if c.Features, err = r.claim("--features", request.Features, "--categorical"); err != nil {
		return err
	}
	c.Features = slices.DeleteFunc(c.Features, func(column dataset.Column) bool {
		if excluded[column.Name] != "" {
			r.flags[column.Name] = exclude
		}
		return excluded[column.Name] != ""
	})

	for _, name := range r.columnNames() {
		var why string
		switch flag := r.flags[name]; {
		case flag == exclude:
			why = "excluded"
		case flag == "" && len(request.Features) > 0:
			why = "not in --features"
		case flag == "":
			why = r.unfit(name)
		case flag != "--categorical":
			continue
		}
		if why != "" {
			c.Ignored = append(c.Ignored, dataset.Ignored{Name: name, Why: why})
		} else {
			c.Features = append(c.Features, dataset.Column{Name: name})
		}
	}
	for i := range c.Features {
		c.Features[i].Categorical = isCategorical[c.Features[i].Name]
	}
	if len(c.Features) == 0 {
		return errors.New("there are no features: no other column holds numbers, booleans or vectors; name columns of text with --categorical")
	}
	r.ignoreExtras()
	return nil
}

// unfit says why a column is not an automatic feature, if it is not.
func (r *roles) unfit(name string) string {
	column := r.column(name)
	field := r.field(column)
	if _, ok := r.partition(column); ok {
		return "a partition"
	}
	if field.Index {
		return "a pandas index"
	}
	for _, s := range r.all { // a column of nothing but nulls takes its type from other files
		if field.Type.Kind != scalar.Null {
			break
		}
		if found := s.matches(name); found != nil {
			field = s.field(found[0])
		}
	}
	switch {
	case field.Unreadable != "":
		return field.Unreadable
	case field.Temporal != "":
		return "not numeric: " + field.Temporal
	case field.Type.Numeric() && field.Shape != columnar.Map && (field.Shape == columnar.Scalar || !field.Member):
		return ""
	case field.Type.Kind == scalar.Null:
		return "all null"
	case field.Shape == columnar.Scalar && field.Type.Kind == scalar.Text:
		return "text; see --categorical"
	}
	return "not numeric: " + typeName(field)
}

func typeName(field columnar.Field) string {
	switch field.Shape {
	case columnar.Scalar:
		return field.Type.String()
	case columnar.List:
		return "list of " + field.Type.String()
	case columnar.Spark:
		return "Spark vector"
	}
	return field.Arrow.Name()
}

// ignoreExtras lists the columns that only other files have.
func (r *roles) ignoreExtras() {
	listed, visited := map[string]bool{}, map[*nameIndex]bool{r.names: true}
	for _, s := range r.all {
		if visited[s.names] {
			continue
		}
		visited[s.names] = true
		for _, name := range s.columnNames() {
			if !listed[name] && r.matches(name) == nil {
				listed[name] = true
				r.columns.Ignored = append(r.columns.Ignored, dataset.Ignored{Name: name, Why: "not in every file"})
			}
		}
	}
}
