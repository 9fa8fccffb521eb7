package predict

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// ErrChoice marks a job that does not say clearly enough which models to use.
var ErrChoice = errors.New("pick one with --model")

// router finds the classifiers of a row, by its file and key.
type router struct {
	footer *model.Footer
	labels []int                             // the footer's labels that have a place in the output
	groups map[string][]*classify.Classifier // by GroupName, then as labels; nil where there is none
	// files gives the file whose models apply to an input, by the input's Name. It is nil for pooled models.
	files map[string]string
	// fallback is as labels, and answers for the groups that have no classifier. It may be nil.
	fallback []*classify.Classifier
	key      []dataset.Value // if set, it stands for every row's key

	// The classifiers of the file at hand: for each label, those of the keys met so far.
	file   string
	routes [][]*classify.Classifier
}

func newRouter(job *Job) (*router, error) {
	r := &router{footer: job.Models.Footer, groups: map[string][]*classify.Classifier{}}
	for label := range job.Models.Footer.Columns.Labels {
		if !job.Picked || slices.ContainsFunc(job.Classifiers, func(c *classify.Classifier) bool { return c.Label == label }) {
			r.labels = append(r.labels, label)
		}
	}
	for _, c := range job.Classifiers {
		at, _ := slices.BinarySearch(r.labels, c.Label)
		if c.Fallback {
			r.fallback = withClassifier(r.fallback, len(r.labels), at, c)
		} else {
			name := r.footer.GroupName(c.File, c.Key)
			r.groups[name] = withClassifier(r.groups[name], len(r.labels), at, c)
		}
	}
	if job.IgnoreKey {
		r.key = job.Classifiers[0].Key
		if slices.ContainsFunc(job.Classifiers, func(c *classify.Classifier) bool { return !slices.Equal(c.Key, r.key) }) {
			return nil, fmt.Errorf("--ignore-key needs the models of one group: %w", ErrChoice)
		}
	}
	if job.Models.Footer.Settings.PerFile {
		return r, r.matchFiles(job)
	}
	return r, nil
}

func withClassifier(byLabel []*classify.Classifier, labels, at int, c *classify.Classifier) []*classify.Classifier {
	if byLabel == nil {
		byLabel = make([]*classify.Classifier, labels)
	}
	byLabel[at] = c
	return byLabel
}

func (r *router) matchFiles(job *Job) error {
	usable := map[string]bool{}
	for _, c := range job.Classifiers {
		usable[c.File.Text] = true
	}
	trained := newTrainedFiles(job.Models.Footer.Inputs)
	r.files = map[string]string{}
	for _, input := range job.Files {
		if job.Picked && len(usable) == 1 {
			r.files[input.Name] = job.Classifiers[0].File.Text
		} else if name := trained.match(input); usable[name] {
			r.files[input.Name] = name
		}
	}
	if len(r.files) == 0 {
		return fmt.Errorf("these are models of single files, such as %q, and no input has the name of one: %w",
			job.Classifiers[0].File.Text, ErrChoice)
	}
	return nil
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

// update extends the routes to the given keys of a file. Without keys they have one entry.
func (r *router) update(input store.File, keys *dataset.Keys) {
	if r.routes == nil || input.Name != r.file {
		r.file, r.routes = input.Name, make([][]*classify.Classifier, len(r.labels))
	}
	count := 1
	if keys != nil {
		count = keys.Count
	}
	name, matched := r.files[input.Name]
	file := dataset.Value{Text: name, Null: r.files == nil}
	for i := len(r.routes[0]); i < count; i++ {
		key := r.key
		if keys != nil {
			key = keys.Append(nil, i)
		}
		group := r.groups[r.footer.GroupName(file, key)]
		for label := range r.routes {
			var c *classify.Classifier
			if group != nil && (matched || file.Null) {
				c = group[label]
			}
			if c == nil && r.fallback != nil {
				c = r.fallback[label]
			}
			r.routes[label] = append(r.routes[label], c)
		}
	}
}
