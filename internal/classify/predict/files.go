package predict

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"plabatch/internal/model"
	"plabatch/internal/store"
)

// matchFiles returns the trained file whose models apply to each input, by the input's Name.
func (p *Predictor) matchFiles(inputs []store.File) (map[string]string, error) {
	usable, first := map[string]bool{}, p.Rules[0].Classifier.File.Text
	for _, r := range p.Rules {
		usable[r.Classifier.File.Text] = true
	}
	trained, matched := newTrainedFiles(p.Inputs), map[string]string{}
	for _, input := range inputs {
		if len(p.Patterns) > 0 && len(usable) == 1 {
			matched[input.Name] = first
		} else if name := trained.match(input); usable[name] {
			matched[input.Name] = name
		}
	}
	if len(matched) == 0 {
		return nil, fmt.Errorf("these are models of single files, such as %q, and no input has the name of one: %w", first, ErrChoice)
	}
	return matched, nil
}

// trainedFiles holds the names of a run's inputs.
type trainedFiles struct {
	names  map[string]bool
	byBase map[string][]string
}

func newTrainedFiles(inputs []model.Input) trainedFiles {
	t := trainedFiles{map[string]bool{}, map[string][]string{}}
	for _, input := range inputs {
		base := path.Base(input.Name)
		t.names[input.Name], t.byBase[base] = true, append(t.byBase[base], input.Name)
	}
	return t
}

// match returns the trained file that an input stands for, or nothing. A name depends on the folder
// that was listed, so the longest one that the input's path ends in counts too.
func (t trainedFiles) match(input store.File) string {
	if t.names[input.Name] && !input.Named {
		return input.Name
	}
	ending := input.Path
	if absolute, err := filepath.Abs(ending); err == nil && !input.Remote() {
		ending = absolute
	}
	ending = store.EscapeName(ending)
	for strings.HasSuffix(ending, input.Name) {
		if t.names[ending] {
			return ending
		}
		_, ending, _ = strings.Cut(ending, "/")
	}
	if namesakes := t.byBase[input.Name]; input.Named && len(namesakes) == 1 {
		return namesakes[0]
	}
	return ""
}
