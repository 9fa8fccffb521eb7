package model

// LeakKind says how a column leaks the label.
type LeakKind string

// The kinds of leak.
const (
	LeakDecides  LeakKind = "decides"   // a threshold on it nearly decides the label
	LeakMaps     LeakKind = "maps"      // its levels, or ranges of its values, nearly map to the classes
	LeakNull     LeakKind = "null"      // whether it is null nearly decides a class
	LeakCounter  LeakKind = "counter"   // it numbers the rows, and predicts the label
	LeakOneSided LeakKind = "one-sided" // the rows with one of its values are all of one class
)

// Leak is a column that predicts a label suspiciously well. It is stated as a rule that splits the rows in two, with
// unweighted counts for each side.
//
// For LeakMaps, Rule only names the feature, Rows counts its values, and Hits counts those that map to the true class.
type Leak struct {
	Kind   LeakKind
	Column string // of the input
	// Rule is a condition on the column, such as refund > 5.5.
	Rule string
	// Class is an index into the label's values, or OtherClass.
	Class int64
	// Rows meet the rule, and Hits of them are of Class. OtherRows do not, and OtherHits of those are.
	Rows, Hits, OtherRows, OtherHits int64
	// Alike counts the column's other features that have a leak of this kind, and are not listed.
	Alike int64
}

// Profile describes the rows of a classifier's group, so that a later run can tell what has changed.
type Profile struct {
	Rows    int64 // training, held-out and dropped
	Missing []MissingCount
	// Centre and Deviation are the mean and the standard deviation of each dense feature in the training rows, without
	// missing values and outliers. They are empty before format version 3.
	Centre, Deviation []float64
	// Likewise, Low and High are its extremes, and Spread the median distance between two rows.
	Low, High, Spread []float64
	// Dispersion has, for each feature column that keeps its zeros, the root of its features' summed variances.
	Dispersion []float64
	// Leaks are those of the classifier's label, the most severe first.
	Leaks []Leak
	// Sample holds feature hashes of some training rows, to detect a warm start that was trained on the holdout.
	Sample []int64
}

// MissingCount counts the rows in which a feature column has no value.
type MissingCount struct {
	Column string
	Rows   int64
}
