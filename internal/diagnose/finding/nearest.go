package finding

import (
	"slices"
	"strings"
)

// Nearest returns up to three of names that name may be a slip for, the likeliest first.
func Nearest(name string, names []string) []string {
	const longest = 100 // distances take quadratic time
	runes := func(text string) []rune {
		all := []rune(strings.ToLower(strings.TrimSpace(text)))
		return all[:min(len(all), longest)]
	}
	typed := runes(name)
	var near []string
	distances := map[string]int{}
	for _, candidate := range names {
		other := runes(candidate)
		distance := editDistance(typed, other)
		contained := min(len(typed), len(other)) >= 3 && (strings.Contains(string(other), string(typed)) || strings.Contains(string(typed), string(other)))
		if _, seen := distances[candidate]; !seen && (contained || distance <= (len(typed)+2)/3 && distance < max(len(typed), len(other))) {
			near, distances[candidate] = append(near, candidate), distance
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return distances[a] - distances[b] })
	return near[:min(3, len(near))]
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			substitution := old[j]
			if a[i] != b[j] {
				substitution++
			}
			row[j+1] = min(substitution, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
