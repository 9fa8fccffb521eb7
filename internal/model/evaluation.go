package model

// On says which rows a figure of quality is on.
type On string

// The kinds of rows.
const (
	OnTraining On = "training"
	OnHoldout  On = "holdout"
	OnFolds    On = "folds" // each answered by models that did not train on it
	OnInput    On = "input" // those given to evaluate
)

// Rows names the rows in a sentence.
func (o On) Rows() string {
	return map[On]string{OnTraining: "training rows", OnHoldout: "held-out rows", OnFolds: "out-of-fold rows", OnInput: "input rows"}[o]
}

// OtherClass stands in an Evaluation for the classes that a classifier cannot name: the rest that
// one class was trained against, or a class that training never saw.
const OtherClass = -1

// Cell is the weight of the rows of one class that got one answer. Classes are places among the
// label's values, or OtherClass.
type Cell struct {
	True, Predicted int64
	Weight          float64
}

// Evaluation is what a classifier's answers came to on some rows. Every figure of quality is
// computed from it. Rows count by their weights.
type Evaluation struct {
	On   On
	Rows int64
	// SquaredWeights tells how much evidence rows of unequal weight are.
	SquaredWeights float64
	Confusion      []Cell // without empty cells, by true class and then by answer
	// Majority is the class of the most training rows, which the baseline answers with.
	Majority int64
	// AUC needs rows of two classes, and LogLoss probabilities. Otherwise each is NaN.
	AUC, LogLoss float64
}

// Weights returns the weight of all the rows, of those answered rightly, and of those that the
// baseline answers rightly.
func (e *Evaluation) Weights() (all, right, baseline float64) {
	for _, cell := range e.Confusion {
		all += cell.Weight
		if cell.True == cell.Predicted {
			right += cell.Weight
		}
		if cell.True == e.Majority {
			baseline += cell.Weight
		}
	}
	return all, right, baseline
}

// Accuracy returns the share of right answers, or NaN if there are no rows.
func (e *Evaluation) Accuracy() float64 {
	all, right, _ := e.Weights()
	return right / all
}

// Baseline returns the accuracy of always answering with the commonest training class.
func (e *Evaluation) Baseline() float64 {
	all, _, baseline := e.Weights()
	return baseline / all
}

// ClassRecall is how one class's rows were answered.
type ClassRecall struct {
	Class         int64
	Weight, Right float64
}

// Recalls returns an entry for each class that has rows, in order.
func (e *Evaluation) Recalls() (recalls []ClassRecall) {
	for i, cell := range e.Confusion {
		if i == 0 || cell.True != e.Confusion[i-1].True {
			recalls = append(recalls, ClassRecall{Class: cell.True})
		}
		last := &recalls[len(recalls)-1]
		last.Weight += cell.Weight
		if cell.True == cell.Predicted {
			last.Right = cell.Weight
		}
	}
	return recalls
}

// BalancedAccuracy returns the mean recall of the classes that have rows.
func (e *Evaluation) BalancedAccuracy() float64 {
	sum, recalls := 0.0, e.Recalls()
	for _, class := range recalls {
		sum += class.Right / class.Weight
	}
	return sum / float64(len(recalls))
}

// EffectiveRows returns how many rows of equal weight would be as much evidence.
func (e *Evaluation) EffectiveRows() float64 {
	all, _, _ := e.Weights()
	return all * all / e.SquaredWeights
}

// Calibration turns a model's score into a logit.
type Calibration struct{ Slope, Intercept float64 }

// Logit returns the logit of a score.
func (c Calibration) Logit(score float64) float64 { return float64(c.Slope*score) + c.Intercept }

// Profile describes the rows of a classifier's group, so that a later run can tell what has changed.
type Profile struct {
	Rows    int64 // of every kind
	Missing []MissingCount
	// Leaks are of the classifier's own label, the gravest first.
	Leaks []Leak
	// Sample holds hashes of the features of some training rows, so that a warm start can tell if it has seen a holdout.
	Sample []int64
}

// MissingCount counts the rows in which a feature column has no value.
type MissingCount struct {
	Column string
	Rows   int64
}
