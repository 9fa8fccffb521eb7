package plan

import "plabatch/internal/dataset"

// planFolds gives a classifier the models that stand in for it on each fold, and train on the others.
// They have no warm start, since earlier models may have seen the fold's rows.
func (p *Plan) planFolds(from dataset.Allocator, c *Classifier) error {
	s := c.Set
	c.Folds = make([][]*Model, s.folds)
	for fold := range c.Folds {
		classes, err := dataset.Make[uint16](from, len(c.Classes))
		if err != nil {
			return err
		}
		for row, class := range c.Classes {
			if int(s.fold[row]) == fold {
				class = dataset.NoClass
			}
			classes[row] = class
		}
		c.Folds[fold] = p.modelsOf(c, classes, func(m *Model, _ task) { m.InFold = true })
	}
	return nil
}
