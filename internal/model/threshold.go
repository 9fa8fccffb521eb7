package model

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Threshold is what the boundary between two classes is placed for: accuracy, balanced, f1, precision=P or recall=R.
type Threshold string

// ForAccuracy is the threshold that makes the fewest errors.
const ForAccuracy Threshold = "accuracy"

// Parse returns the threshold's metric, and its target or else NaN.
func (t Threshold) Parse() (metric string, target float64) {
	metric, text, _ := strings.Cut(string(t), "=")
	if target, err := strconv.ParseFloat(text, 64); err == nil {
		return metric, target
	}
	return string(t), math.NaN()
}

func (t Threshold) isValid() bool {
	metric, target := t.Parse()
	return slices.Contains([]Threshold{"", ForAccuracy, "balanced", "f1"}, t) || (metric == "precision" || metric == "recall") && target > 0 && target <= 1
}

// Merit returns the function to maximise. That takes the weights of the true and the false positives, and of all the
// positive and negative rows. A target for precision or recall is met first, with as much of the other as possible.
func (t Threshold) Merit() func(tp, fp, positives, negatives float64) float64 {
	metric, target := t.Parse()
	return func(tp, fp, positives, negatives float64) float64 {
		precision, recall := tp/(tp+fp), tp/positives
		switch {
		case metric == "balanced":
			return recall - fp/negatives
		case metric == "f1":
			return tp / (tp + fp + positives)
		case metric == "precision" && precision >= target:
			return 1 + recall
		case metric == "precision":
			return precision
		case metric == "recall" && recall >= target:
			return precision + float64(recall*1e-9)
		case metric == "recall":
			return -1
		}
		return tp - fp
	}
}
