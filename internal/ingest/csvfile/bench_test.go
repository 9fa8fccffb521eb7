package csvfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
)

// BenchmarkParse reads 32 MB of each kind of file, on one worker.
func BenchmarkParse(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []struct {
		name    string
		columns int
		cell    func(column int) string
	}{
		{"floats", 20, func(int) string { return fmt.Sprint(random.NormFloat64()) }},
		{"pixels", 784, func(int) string { return strconv.Itoa(max(0, random.IntN(850)-594)) }},
		{"mixed", 15, func(column int) string {
			n := random.IntN(1e5)
			return []string{fmt.Sprint("town", n%50), fmt.Sprint(float64(n) / 100), fmt.Sprint(n % 1000), fmt.Sprint(n%2 == 0), fmt.Sprint("2024-10-", 10+n%20)}[column%5]
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			var content []byte
			for row := 0; len(content) < 32<<20; row++ {
				for column := range kind.columns {
					if row == 0 {
						content = fmt.Append(content, "c", column, ",")
					} else {
						content = append(append(content, kind.cell(column)...), ',')
					}
				}
				content[len(content)-1] = '\n'
			}
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				if _, err := NewConverter(nil, Options{Hint: func(string) Hint { return Hint{} }}).Parse(b.Context(), "", "", bytes.NewReader(content)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
