package finding

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAListKeepsTheGravestAndThenTheEarliest(t *testing.T) {
	var list List
	for i := range 1000 {
		list.AddGradedf(float64(i%20), Leak, fmt.Sprint(i), "is number %d", i)
	}
	if list.Count != 1000 || len(list.First) != maxKept {
		t.Fatalf("counted %d and kept %d", list.Count, len(list.First))
	}
	for index, f := range list.First {
		if want := fmt.Sprint(index%50*20 + 19 - index/50); f.Model != want || f.Reason != "is number "+want {
			t.Errorf("%v is in place %d, want %s", f, index, want)
		}
	}
}

func TestNamesAreQuotedShortenedAndCounted(t *testing.T) {
	if got := Quoted(strings.Split("a\n,b,c,d,e,f,g,h,i,j,k,l", ",")); got != `"a\n", "b", "c", "d", "e", "f", "g", "h", "i", "j", and 2 more` {
		t.Errorf("got %s", got)
	}
	got := Quoted([]string{"first" + strings.Repeat("é", 70_000) + "last"})
	if utf8.RuneCountInString(got) != 83 || !strings.HasPrefix(got, `"firsté`) || !strings.HasSuffix(got, `élast"`) {
		t.Errorf("got %s", got)
	}
}
