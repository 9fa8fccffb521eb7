package model

// On says which rows a metric is computed on.
type On string

// The kinds of rows.
const (
	OnTraining On = "training"
	OnHoldout  On = "holdout"
	OnFolds    On = "folds" // out-of-fold predictions
	OnInput    On = "input" // those given to evaluate
)

// Rows describes the rows, for use in a message.
func (o On) Rows() string {
	return map[On]string{OnTraining: "training rows", OnHoldout: "held-out rows", OnFolds: "out-of-fold rows", OnInput: "input rows"}[o]
}

// OtherClass is the class index of "the rest" in one-vs-rest, and of any class that was unseen in training.
const OtherClass = -1

// Cell is an entry of a weighted confusion matrix. Its classes are indices into the label's values, or OtherClass.
type Cell struct {
	True, Predicted int64
	Weight          float64
}

// Evaluation holds the sufficient statistics of a classifier's metrics on some weighted rows.
type Evaluation struct {
	On   On
	Rows int64
	// SquaredWeights is the sum of the squared row weights, for the effective sample size.
	SquaredWeights float64
	Confusion      []Cell // nonzero cells, sorted by true and then by predicted class
	// Majority is the most frequent training class, which the baseline always predicts.
	Majority int64
	// AUC and AveragePrecision need rows of two classes, and LogLoss probabilities. Otherwise each is NaN.
	AUC, AveragePrecision, LogLoss float64
}

// Weights returns the total weight, and the weight that the classifier and the baseline predict correctly.
func (e *Evaluation) Weights() (total, correct, baseline float64) {
	for _, cell := range e.Confusion {
		total += cell.Weight
		if cell.True == cell.Predicted {
			correct += cell.Weight
		}
		if cell.True == e.Majority {
			baseline += cell.Weight
		}
	}
	return total, correct, baseline
}

// Accuracy returns the weighted accuracy, or NaN if there are no rows.
func (e *Evaluation) Accuracy() float64 {
	total, correct, _ := e.Weights()
	return correct / total
}

// Baseline returns the accuracy of always predicting the majority class.
func (e *Evaluation) Baseline() float64 {
	total, _, baseline := e.Weights()
	return baseline / total
}

// ClassRecall is the weight of one class's rows, and the part of it that is predicted correctly.
type ClassRecall struct {
	Class           int64
	Weight, Correct float64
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
			last.Correct = cell.Weight
		}
	}
	return recalls
}

// BalancedAccuracy returns the mean recall of the classes that have rows.
func (e *Evaluation) BalancedAccuracy() float64 {
	sum, recalls := 0.0, e.Recalls()
	for _, class := range recalls {
		sum += class.Correct / class.Weight
	}
	return sum / float64(len(recalls))
}

// Merit returns how well the predictions meet a threshold's goal, given the positive class.
func (e *Evaluation) Merit(goal Threshold, positive int) float64 {
	var flagged, all [2]float64 // of the positive rows, and of the others
	for _, cell := range e.Confusion {
		side := 1
		if cell.True == int64(positive) {
			side = 0
		}
		if all[side] += cell.Weight; cell.Predicted == int64(positive) {
			flagged[side] += cell.Weight
		}
	}
	return goal.Merit()(flagged[0], flagged[1], all[0], all[1])
}

// EffectiveRows returns Kish's effective sample size.
func (e *Evaluation) EffectiveRows() float64 {
	total, _, _ := e.Weights()
	return total * total / e.SquaredWeights
}
