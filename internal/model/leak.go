package model

// LeakKind says how a column gives a label away.
type LeakKind string

// The kinds of leak.
const (
	LeakDecides  LeakKind = "decides"   // a threshold on it nearly decides the label
	LeakMaps     LeakKind = "maps"      // its levels, or ranges of its values, nearly map to the classes
	LeakNull     LeakKind = "null"      // whether it is null nearly decides a class
	LeakCounter  LeakKind = "counter"   // it numbers the rows, and predicts the label
	LeakOneSided LeakKind = "one-sided" // the rows with one of its values are all of one class
)

// Leak is a column that tells more about a label than chance or an honest feature explains. It is
// given as a rule that parts the rows in two, with each part's count of rows, unweighted.
//
// The Rule of a LeakMaps only names the feature. That has a value in Rows, and gives the class of Hits.
type Leak struct {
	Kind   LeakKind
	Column string // of the input
	// Rule is a condition on the column, such as refund > 5.5.
	Rule string
	// Class is a place among the label's values, or OtherClass.
	Class int64
	// Rows meet the rule, and Hits of them are of Class. OtherRows do not, and OtherHits of those are.
	Rows, Hits, OtherRows, OtherHits int64
	// Alike counts the column's other features that have a leak of this kind, and are not listed.
	Alike int64
}
