package feature

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestATextSetNumbersAsAMapWould(t *testing.T) {
	random, set, want := rand.New(rand.NewPCG(4, 5)), newTextSet(0), map[string]uint32{}
	blank := set.addBlank()
	for range 20_000 {
		text := strings.Repeat(fmt.Sprint(random.IntN(2000)), random.IntN(4))
		number, found := set.find([]byte(text))
		if _, known := want[text]; !known && !found {
			number, want[text] = set.add([]byte(text)), blank+1+uint32(len(want))
		}
		if got := string(set.At(int64(number))); number != want[text] || got != text {
			t.Fatalf("%q is number %d, which holds %q; want number %d", text, number, got, want[text])
		}
	}
}
