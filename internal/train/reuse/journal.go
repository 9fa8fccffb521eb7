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
	// Below minJournalledWork rows times epochs, retraining is as fast as saving. Each sparse feature adds
	// workPerFeature to that.
	minJournalledWork, workPerFeature = 2000, 20
)

// Journal keeps a long run's finished models in an Arrow stream, for the next run to resume from.
// It is only a cache: if it cannot be written or read, the models are trained again.
type Journal struct {
	Path string // empty for no journal

	mutex   sync.Mutex
	waiting []*model.Classifier // each of one model
	// fresh is set once a model has been trained. Until then the previous journal holds at least as much.
	fresh bool

	file   *os.File
	writer *modelfile.Writer
	broken error // of the first write that failed
}

// read returns the models that an earlier run saved, up to any truncation.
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
	stopped, long := make(chan struct{}), false // long is set once the run has lasted an interval
	go func() {
		for ticks := time.Tick(journalInterval); ; long = true {
			select {
			case <-ticks:
				j.broken = j.flush(footer)
			case <-stopped:
				return
			}
		}
	}()
	return func(err error) {
		stopped <- struct{}{} // waits for any flush in progress
		if err != nil && long || errors.Is(err, context.DeadlineExceeded) {
			j.broken = j.flush(footer)
		}
		if j.file != nil {
			j.file.Close()
		}
	}
}

// flush writes the waiting models, or discards them if an earlier write failed.
func (j *Journal) flush(footer *model.Footer) (err error) {
	var models []*model.Classifier
	j.mutex.Lock()
	if j.fresh {
		models, j.waiting = j.waiting, nil
	}
	j.mutex.Unlock()
	if j.broken != nil || len(models) == 0 {
		return j.broken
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
