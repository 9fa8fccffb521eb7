package feature

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

func (t *tokenizer) texts(document string, ngrams bool) (tokens []string) {
	for _, token := range t.split([]byte(document), ngrams) {
		tokens = append(tokens, string(token))
	}
	return tokens
}

// referenceTokens gives the library the whole document, and takes no short cut.
func referenceTokens(document string) (tokens []string) {
	folded := norm.NFKC.String(cases.Fold().String(norm.NFKC.String(strings.ReplaceAll(document, "’", "'"))))
	for segments := words.FromString(folded); segments.Next(); {
		if word := segments.Value(); unicode.In([]rune(word)[0], unicode.L, unicode.N, unicode.P, unicode.S) {
			tokens = append(tokens, strings.ToValidUTF8(word[:min(len(word), maxWordBytes)], ""))
		}
	}
	for i, word := range slices.Clone(tokens) {
		if i > 0 {
			tokens = append(tokens, tokens[i-1]+" "+word)
		}
		if letters := []rune(word); len(letters) > 1 {
			tokens = append(tokens, string(letters[:2])+"*")
			for j := range len(letters) - 2 {
				tokens = append(tokens, "*"+string(letters[j:j+3])+"*")
			}
			tokens = append(tokens, "*"+string(letters[len(letters)-2:]))
		}
	}
	return tokens
}

func TestTokensAreThoseOfTheLibrary(t *testing.T) {
	var ascii []rune
	for r := range rune(128) {
		ascii = append(ascii, r)
	}
	const joining = `abZ019.,:;'"_- `
	for name, alphabet := range map[string][]rune{
		"ASCII":   ascii,
		"joiners": []rune(joining + "\r\n"),
		"scripts": []rune(joining + "éßİΣςяЖשם٣ع猫犬のカタｶ한กＡ１ﬁ½’·—。€😀🇩🇪\u00a0\u3000"),
		"marks":   []rune(joining + "é猫😀\u0301\u0e31\u00ad\u200b\u200d\ufe0f\u202f"),
	} {
		random, reused := rand.New(rand.NewPCG(1, 2)), tokenizer{}
		for trial := range 10_000 {
			document := make([]rune, 1+trial%14)
			for i := range document {
				document[i] = alphabet[random.IntN(len(alphabet))]
			}
			if got, want := reused.texts(string(document), true), referenceTokens(string(document)); !slices.Equal(got, want) {
				t.Errorf("%s: %+q gives %+q, want %+q", name, string(document), got, want)
				break
			}
		}
	}
}

func TestTokensByHand(t *testing.T) {
	for _, c := range []struct {
		document string
		ngrams   bool
		want     string
	}{
		{"My card!", true, "my|card|!|my*|*my|my card|ca*|*car*|*ard*|*rd|card !"},
		{"Don’t pay 1,234.5 for 12 U.S. cards", false, "don't|pay|0,000.0|for|12|u.s|.|cards"},
		{"STRASSE Straße ｓｔｒａｓｓｅ Cafe\u0301 CAFÉ ﬁn", false, "strasse|strasse|strasse|café|café|fin"},
		{"我的卡 lost 了", false, "我|的|卡|lost|了|我 的|的 卡"},
		{"a\xffb", false, "a|b"},
		{"x" + strings.Repeat("é", 40), false, "x" + strings.Repeat("é", 23)},
		{" \t\r\n\u00a0", true, ""},
	} {
		if got := strings.Join(new(tokenizer).texts(c.document, c.ngrams), "|"); got != c.want {
			t.Errorf("%q gives %s, want %s", c.document, got, c.want)
		}
	}
}

func TestPairsAndTrigramsGoToTheirWords(t *testing.T) {
	got := ByWord([]string{"car", "card", "car card", "*car*", "*rd", "*xyz*", "*"}, []float64{1, 2, 4, 8, 16, 32, 64})
	if want := map[string]float64{"car": 1 + 2 + 4, "card": 2 + 2 + 4 + 16, "*": 64}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
