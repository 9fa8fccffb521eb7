package model

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
)

// File is a models file in memory.
type File struct {
	*Footer
	Classifiers []*Classifier
}

// Models returns the models of all the classifiers.
func (f *File) Models() (models []*Model) {
	for _, c := range f.Classifiers {
		models = append(models, c.Models...)
	}
	return models
}

// ByName indexes the classifiers.
func (f *File) ByName() map[string]*Classifier {
	named := make(map[string]*Classifier, len(f.Classifiers))
	for _, c := range f.Classifiers {
		named[c.Name] = c
	}
	return named
}

// Keys yields the key of each classifier that has a group.
func (f *File) Keys() iter.Seq[[]dataset.Value] {
	return func(yield func([]dataset.Value) bool) {
		for _, c := range f.Classifiers {
			if !c.Fallback && !yield(c.Key) {
				return
			}
		}
	}
}

// UnknownModelError reports a pattern that matches no model.
type UnknownModelError struct {
	Pattern string
	Nearest []string
}

func (e *UnknownModelError) Error() string { return fmt.Sprintf("no model is named %q", e.Pattern) }

func (e *UnknownModelError) Unwrap() error { return finding.InvalidOptions.Errorf("%s", e.Error()) }

// Selection is some of a classifier's models.
type Selection struct {
	*Classifier
	Selected []*Model
}

// Whole reports whether every model is selected.
func (s Selection) Whole() bool { return len(s.Selected) == len(s.Models) }

// Select returns the models that any of the patterns picks, or all of them without a pattern, in the file's order.
// A pattern is tried as a whole name, then as a name's first parts, then as any run of its parts, such as
// store=7 or seed=1, and last with * and ? as wildcards.
func (f *File) Select(patterns ...string) ([]Selection, error) {
	var names []string
	for _, m := range f.Models() {
		names = append(names, m.Name)
	}
	var matchers []*regexp.Regexp
	for _, pattern := range patterns {
		matcher := firstMatching(pattern, names)
		if matcher == nil {
			return nil, &UnknownModelError{pattern, finding.Nearest(pattern, names)}
		}
		matchers = append(matchers, matcher)
	}
	all := make([]Selection, len(f.Classifiers))
	for i, c := range f.Classifiers {
		all[i] = Selection{c, c.Models}
	}
	if len(patterns) == 0 {
		return all, nil
	}
	return Filter(all, func(m *Model) bool {
		return slices.ContainsFunc(matchers, func(matcher *regexp.Regexp) bool { return matcher.MatchString(m.Name) })
	}), nil
}

// Filter narrows selections to the models that pass a test.
func Filter(selections []Selection, keep func(*Model) bool) (kept []Selection) {
	for _, s := range selections {
		if s.Selected = slices.DeleteFunc(slices.Clone(s.Selected), func(m *Model) bool { return !keep(m) }); len(s.Selected) > 0 {
			kept = append(kept, s)
		}
	}
	return kept
}

// firstMatching returns the strictest interpretation of a pattern that matches one of the names, or nil.
func firstMatching(pattern string, names []string) *regexp.Regexp {
	literal := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
	wild := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(literal)
	for _, form := range []string{"^" + literal + "$", "^" + literal + "[/=]", "/" + literal + "([/=]|$)", "^" + wild + "$"} {
		// A pattern that is too long to compile matches nothing.
		if matcher, err := regexp.Compile(form); err == nil && slices.ContainsFunc(names, matcher.MatchString) {
			return matcher
		}
	}
	return nil
}

// ClassifiersOf returns the classifiers of some selections.
func ClassifiersOf(selections []Selection) (classifiers []*Classifier) {
	for _, s := range selections {
		classifiers = append(classifiers, s.Classifier)
	}
	return classifiers
}
