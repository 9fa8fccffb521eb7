package feature

// Basis names φ.
type Basis string

// The bases.
const (
	Linear Basis = "linear"
	Poly2  Basis = "poly2"
	Poly3  Basis = "poly3"
	Spline Basis = "spline" // has ramps in place of numeric features
	ReLU   Basis = "relu"   // has units in place of products
)

// HasProducts reports whether the basis is a polynomial.
func (b Basis) HasProducts() bool { return b == Poly2 || b == Poly3 }

// IsAdditive reports whether each term depends on one feature. Sparse features can then stay sparse.
func (b Basis) IsAdditive() bool { return b == Linear || b == Spline }

// Product is a term of φ: an earlier term times a feature.
type Product struct{ Term, Feature int }

// Size returns the number of features and products together.
func (b Basis) Size(features int) int {
	size := features
	if b.HasProducts() {
		size += features * (features + 1) / 2
	}
	if b == Poly3 {
		size += features * (features + 1) * (features + 2) / 6
	}
	return size
}

// Products lists the terms of φ that follow the features themselves: xi·xj for i ≤ j, then
// (xi·xj)·xk for i ≤ j ≤ k, each in lexical order.
func (b Basis) Products(features int) []Product {
	var products []Product
	if !b.HasProducts() {
		return nil
	}
	for i := range features {
		for j := i; j < features; j++ {
			products = append(products, Product{i, j})
		}
	}
	if b == Poly3 {
		for at, pair := range products {
			for k := pair.Feature; k < features; k++ {
				products = append(products, Product{features + at, k})
			}
		}
	}
	return products
}

// Names returns the name of each term of φ, such as a, a*b and a*a*b.
func (b Basis) Names(features []string) []string {
	names := append([]string(nil), features...)
	for _, product := range b.Products(len(features)) {
		names = append(names, names[product.Term]+"*"+features[product.Feature])
	}
	return names
}

// multiply completes φ of one row, whose features come first in terms.
func multiply(terms []float64, products []Product) {
	width := len(terms) - len(products)
	// Products come in runs: one term times each feature from some point on.
	for k := 0; k < len(products); {
		factor, features := terms[products[k].Term], terms[products[k].Feature:width]
		run := terms[width+k:][:len(features)]
		for j, feature := range features {
			run[j] = factor * feature
		}
		k += len(run)
	}
}
