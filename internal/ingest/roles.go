package ingest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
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

const (
	excludeFlag     = "--exclude"
	featuresFlag    = "--features"
	categoricalFlag = "--categorical"
	textFlag        = "--text"
)

// roles applies a request to the columns of a file.
type roles struct {
	*source
	all     []*source
	flags   map[string]string // the flag that has claimed each column
	columns feature.Columns
}

func (r *roles) free(name string) bool { return r.flags[name] == "" }

// claim gives columns to a flag. They may already belong to one of the flags that it shares with.
func (r *roles) claim(flag string, patterns []string, shares ...string) (columns []feature.Column, err error) {
	available := func(name string) bool { return r.free(name) || slices.Contains(shares, r.flags[name]) }
	names, err := r.expand(patterns, func(name string) bool {
		field := r.typedField(name)
		return available(name) && (field.Shape != columnar.Struct || flag == excludeFlag) && (flag != categoricalFlag && flag != textFlag || isText(field))
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	for _, name := range names {
		if !available(name) {
			return nil, finding.BadColumn.Errorf("the column %q is given to both %s and %s", name, r.flags[name], flag)
		}
		if r.flags[name] == flag { // as a member of a struct
			continue
		}
		r.flags[name] = flag
		if r.typedField(name).Shape != columnar.Struct || flag != excludeFlag && flag != featuresFlag {
			columns = append(columns, feature.Column{Name: name})
			continue
		}
		for _, member := range r.members(name) {
			if r.free(member) && (flag == excludeFlag || r.unsuitable(member) == nil) {
				r.flags[member], columns = flag, append(columns, feature.Column{Name: member})
			}
		}
	}
	return columns, nil
}

// members lists the fields of a struct, at any depth.
func (r *roles) members(name string) (names []string) {
	for _, field := range r.layout.Fields {
		if field.Member && strings.HasPrefix(field.Name, name+".") && r.typedField(field.Name).Shape != columnar.Struct {
			names = append(names, field.Name)
		}
	}
	return names
}

func (r *roles) claimOne(flag, name string, shares ...string) (*feature.Column, error) {
	if name == "" {
		return nil, nil
	}
	columns, err := r.claim(flag, []string{name}, shares...)
	if err != nil {
		return nil, err
	}
	if len(columns) > 1 {
		return nil, finding.BadColumn.Errorf("%s takes one column, and %q fits %d", flag, name, len(columns))
	}
	return &columns[0], nil
}

// named returns the columns that some patterns mean by name, and not as globs.
func (s *source) named(patterns []string) map[string]bool {
	names := map[string]bool{}
	for _, pattern := range patterns {
		if found := s.matches(pattern); len(found) == 1 {
			names[s.field(found[0]).Name] = true
		}
	}
	return names
}

func (r *roles) assign(request Request) (err error) {
	c := &r.columns
	labels := request.Labels
	if len(labels) == 0 {
		labels = []string{"label"}
	}
	// Excluding a column takes it out of globs and of the automatic features, and no more.
	if _, err = r.claim(excludeFlag, request.Exclude); err != nil {
		return err
	}
	excluded := maps.Clone(r.flags)
	for name := range r.named(slices.Concat(labels, request.By, request.Features, []string{request.ID, request.Weight})) {
		delete(r.flags, name)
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
	if err := r.assignFeatures(request, excluded); err != nil {
		return err
	}
	if len(c.Features) == 0 {
		return c.NoFeaturesError()
	}
	r.ignoreExtras()
	return nil
}

// assignFeatures makes each column that has no role yet a feature, or lists it as ignored.
func (r *roles) assignFeatures(request Request, excluded map[string]string) error {
	c := &r.columns
	if _, err := r.claim(categoricalFlag, request.Categorical); err != nil {
		return err
	}
	if _, err := r.claim(textFlag, request.Text); err != nil {
		return err
	}
	forms := map[string]feature.Form{textFlag: feature.Text}
	before, named := maps.Clone(r.flags), r.named(request.Features)
	listed, err := r.claim(featuresFlag, request.Features, categoricalFlag, textFlag)
	if err != nil {
		return err
	}
	for _, column := range listed {
		field := r.typedField(column.Name)
		switch {
		case excluded[column.Name] != "":
			r.flags[column.Name] = excludeFlag
			continue
		case before[column.Name] == categoricalFlag, before[column.Name] == textFlag:
			column.Categorical, column.Form = true, forms[before[column.Name]]
		case field.Doubt != "": // it is refused as a feature, with the reason
		case isText(field):
			column.Categorical = true
			column.Automatic = !named[column.Name] && field.Shape == columnar.Scalar
			column.Undecided = named[column.Name] && field.Shape == columnar.Scalar
		}
		c.Features = append(c.Features, column)
	}
	for _, name := range r.columnNames() {
		var ignored *feature.Ignored
		switch flag := r.flags[name]; {
		case flag == categoricalFlag, flag == textFlag:
			c.Features = append(c.Features, feature.Column{Name: name, Categorical: true, Form: forms[flag]})
		case r.typedField(name).Shape == columnar.Struct: // its members stand for it
		case flag == excludeFlag:
			ignored = &feature.Ignored{Name: name, Why: feature.Excluded}
		case flag == "" && len(request.Features) > 0:
			ignored = &feature.Ignored{Name: name, Why: "not in --features"}
		case flag == "":
			if ignored = r.unsuitable(name); ignored == nil {
				field := r.typedField(name)
				c.Features = append(c.Features, feature.Column{Name: name, Categorical: isText(field) && !field.MeantNumeric, Automatic: true})
			}
		}
		if ignored != nil {
			c.Ignored = append(c.Ignored, *ignored)
		}
	}
	return nil
}

// isText reports whether a field holds text, or lists of it.
func isText(field columnar.Field) bool {
	return field.Type.Kind == scalar.Text && asCategory.accepts(field)
}

func (r *roles) typedField(name string) columnar.Field { return r.fieldAmong(r.all, name) }

// fieldAmong describes a column. One of nothing but nulls takes its type from other files.
func (s *source) fieldAmong(others []*source, name string) columnar.Field {
	field := s.field(s.column(name))
	for _, s := range others {
		if field.Type.Kind != scalar.Null {
			break
		}
		if found := s.matches(name); found != nil {
			field = s.field(found[0])
		}
	}
	return field
}

// unsuitable says why a column's type keeps it from being an automatic feature, if it does.
func (r *roles) unsuitable(name string) *feature.Ignored {
	ignored := &feature.Ignored{Name: name}
	_, isPartition := r.partitionNamed(name)
	switch field := r.typedField(name); {
	case isPartition:
		ignored.Why = "a partition"
	case field.Index:
		ignored.Why = "a pandas index"
	case field.Unreadable != "":
		ignored.Why = field.Unreadable
	case field.Temporal != "":
		ignored.Why = "not numeric: " + field.Temporal
	case field.MeantNumeric: // it is refused as a feature, with the reason
		return nil
	case field.Doubt != "":
		return feature.LeftOut(name, field.Doubt, "fix the file, or name it in --categorical if its values are codes")
	case field.Shape == columnar.Scalar && feature.IsTemporal(field.Type):
		ignored.Why, ignored.Remedy = "dates or times", feature.UseCalendar
	case field.Type.Kind == scalar.Null:
		ignored.Why = "all null"
	case field.Shape == columnar.List && isText(field):
		return feature.LeftOut(name, "lists of text", "name it in --categorical to make a bag of its values")
	case field.Member && field.Shape != columnar.Scalar && asFeature.accepts(field):
		ignored.Why, ignored.Remedy = typeName(field)+" in a struct", "name it in --features"
	case isText(field), asFeature.accepts(field):
		return nil
	default:
		ignored.Why = "not numeric: " + typeName(field)
	}
	return ignored
}

func typeName(field columnar.Field) string {
	switch field.Shape {
	case columnar.Scalar:
		return field.Type.String()
	case columnar.List:
		return "list of " + field.Type.String()
	case columnar.Spark:
		return "Spark vector"
	default:
		return field.Arrow.Name()
	}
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
			if !listed[name] && r.matches(name) == nil && s.field(s.column(name)).Shape != columnar.Struct {
				listed[name] = true
				r.columns.Ignored = append(r.columns.Ignored, feature.Ignored{Name: name, Why: "not in every file"})
			}
		}
	}
}
