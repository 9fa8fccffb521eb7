package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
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
	labels []int                      // the footer's labels that have a place in the output
	groups map[string]*classify.Panel // by GroupName, with a member for each of labels
	// files gives the file whose models apply to an input, by the input's Name. It is nil for pooled models.
	files map[string]string
	// fallback answers for the groups that have no classifier. Its members may be nil.
	fallback *classify.Panel
	key      []dataset.Value // if set, it stands for every row's key

	// For the file at hand, the panel of each key met so far.
	file   string
	routes []*classify.Panel
}

func newRouter(job *Job, want classify.Want) (*router, error) {
	r := &router{footer: job.Models.Footer, groups: map[string]*classify.Panel{}}
	for label := range job.Models.Columns.Labels {
		if !job.Picked || slices.ContainsFunc(job.Classifiers, func(c *classify.Classifier) bool { return c.Label == label }) {
			r.labels = append(r.labels, label)
		}
	}
	newPanel := func() *classify.Panel {
		return &classify.Panel{Members: make([]*classify.Classifier, len(r.labels)), Want: want, Rows: math.MaxInt32}
	}
	r.fallback = newPanel()
	for _, c := range job.Classifiers {
		panel := r.fallback
		if !c.Fallback {
			name := r.footer.GroupName(c.File, c.Key)
			if panel = r.groups[name]; panel == nil {
				panel = newPanel()
				r.groups[name] = panel
			}
		}
		at, _ := slices.BinarySearch(r.labels, c.Label)
		panel.Members[at] = c
	}
	for _, panel := range r.groups {
		for label, c := range panel.Members {
			panel.Members[label] = cmp.Or(c, r.fallback.Members[label])
		}
	}
	if job.IgnoreKey {
		r.key = job.Classifiers[0].Key
		if slices.ContainsFunc(job.Classifiers, func(c *classify.Classifier) bool { return !slices.Equal(c.Key, r.key) }) {
			return nil, fmt.Errorf("--ignore-key needs the models of one group: %w", ErrChoice)
		}
	}
	if job.Models.Settings.PerFile {
		return r, r.matchFiles(job)
	}
	return r, nil
}

func (r *router) matchFiles(job *Job) error {
	usable := map[string]bool{}
	for _, c := range job.Classifiers {
		usable[c.File.Text] = true
	}
	trained := newTrainedFiles(job.Models.Inputs)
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
		r.file, r.routes = input.Name, r.routes[:0]
	}
	count := 1
	if keys != nil {
		count = keys.Count
	}
	name, matched := r.files[input.Name]
	file := dataset.Value{Text: name, Null: r.files == nil}
	for i := len(r.routes); i < count; i++ {
		key := r.key
		if keys != nil {
			key = keys.Append(nil, i)
		}
		panel := r.groups[r.footer.GroupName(file, key)]
		if panel == nil || !matched && !file.Null {
			panel = r.fallback
		}
		r.routes = append(r.routes, panel)
	}
}
