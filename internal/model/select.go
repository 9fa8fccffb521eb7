package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"plabatch/internal/diagnose/finding"
)

// UnknownModelError reports a pattern that picks nothing.
type UnknownModelError struct {
	Pattern string
	Nearest []string
}

func (e *UnknownModelError) Error() string { return fmt.Sprintf("no model is named %q", e.Pattern) }

// Select returns the models that any of the patterns picks, in the file's order. A pattern is
// tried as a whole name, then as a name's first parts, then as any run of its parts, such as
// store=7 or seed=1, and last with * and ? as wildcards.
func (f *File) Select(patterns ...string) ([]*Model, error) {
	picked := map[*Model]bool{}
	for _, pattern := range patterns {
		found := f.matching(pattern)
		if len(found) == 0 {
			names := make([]string, len(f.Models))
			for i, m := range f.Models {
				names[i] = m.Name
			}
			return nil, &UnknownModelError{pattern, finding.Nearest(pattern, names)}
		}
		for _, m := range found {
			picked[m] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Models), func(m *Model) bool { return !picked[m] }), nil
}

func (f *File) matching(pattern string) []*Model {
	literal := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
	wild := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(literal)
	for _, form := range []string{"^" + literal + "$", "^" + literal + "[/=]", "/" + literal + "([/=]|$)", "^" + wild + "$"} {
		matcher, err := regexp.Compile(form)
		if err != nil { // it is too long
			return nil
		}
		var found []*Model
		for _, m := range f.Models {
			if matcher.MatchString(m.Name) {
				found = append(found, m)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}
