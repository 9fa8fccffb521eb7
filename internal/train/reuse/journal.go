package reuse

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/train/plan"
)

const (
	// journalInterval is the most work that a kill can lose. A shorter run writes no journal, unless it
	// times out.
	journalInterval = 500 * time.Millisecond
	// minJournalledWork is the rows times epochs under which training again is as quick as saving.
	// Each sparse feature adds workPerFeature to that.
	minJournalledWork, workPerFeature = 2000, 20
)

// Journal keeps a long run's finished models in an Arrow stream, for the next run to resume from.
// It is only a cache: if it cannot be written or read, the models are trained again.
type Journal struct {
	Path string // empty for no journal

	mutex   sync.Mutex
	waiting []*model.Classifier // each of one model
	// fresh is set once a model has been trained. Until then the last run's journal holds more.
	fresh bool

	file   *os.File
	writer *modelfile.Writer
}

// read returns what an earlier run left, up to where it was cut off.
func (j *Journal) read(ctx context.Context) *model.File {
	if _, err := os.Stat(j.Path); err != nil {
		return nil
	}
	file, err := modelfile.Find(ctx, j.Path)
	if err != nil {
		return nil
	}
	left, _ := modelfile.ReadAltered(ctx, file)
	return left
}

// Add saves a model that has just been trained.
func (j *Journal) Add(t *plan.Target, m *model.Model) { j.add(t, m, true) }

func (j *Journal) add(t *plan.Target, m *model.Model, fresh bool) {
	if j.Path == "" || m.Rows*m.Epochs < minJournalledWork+workPerFeature*int64(len(m.Sparse)) {
		return
	}
	c, saved := t.Classifier, *m
	saved.W = slices.Clone(m.W) // the weights' memory may be freed before they are written
	if m.Predictor != nil {
		saved.Predictor = &dataset.Plane{W: slices.Clone(m.Predictor.W), Bias: m.Predictor.Bias}
	}
	c.Models, c.Profile = []*model.Model{&saved}, nil
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.waiting, j.fresh = append(j.waiting, &c), j.fresh || fresh
}

// Keep writes the journal at intervals, until the returned function is called with the run's error.
func (j *Journal) Keep(footer *model.Footer) (stop func(error)) {
	stopped, done := make(chan error), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(journalInterval)
		defer ticker.Stop()
		var broken error
		long := false // the run has lasted an interval
		for {
			select {
			case <-ticker.C:
				long = true
				broken = j.flush(footer, broken)
			case err := <-stopped:
				if err != nil && long || errors.Is(err, context.DeadlineExceeded) {
					_ = j.flush(footer, broken)
				}
				if j.file != nil {
					j.file.Close()
				}
				return
			}
		}
	}()
	return func(err error) {
		stopped <- err
		<-done
	}
}

// flush writes the waiting models, or discards them if an earlier write has broken the stream.
func (j *Journal) flush(footer *model.Footer, broken error) (err error) {
	var models []*model.Classifier
	j.mutex.Lock()
	if j.fresh {
		models, j.waiting = j.waiting, nil
	}
	j.mutex.Unlock()
	if broken != nil || len(models) == 0 {
		return broken
	}
	if j.file == nil {
		j.Remove()
		if j.file, err = os.OpenFile(j.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		if j.writer, err = modelfile.NewStreamWriter(j.file, footer); err != nil {
			return err
		}
	}
	if err := j.writer.Write(models...); err != nil {
		return err
	}
	return j.writer.Flush()
}

// Remove deletes the journal.
func (j *Journal) Remove() { _ = os.Remove(j.Path) }
