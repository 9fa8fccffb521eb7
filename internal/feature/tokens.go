package feature

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxWordBytes cuts short what is no word, such as a line of Base64.
const maxWordBytes = 48

// tokenizer splits documents into tokens, on one goroutine.
//
// A word is a segment of Unicode's annex 29 that is not a space, so a punctuation mark is one too. A pair is two words
// with a space between them. A trigram is three characters of a word, in which an end of the word counts as one. It is
// written as a glob: ca*, *car*, *ard* and *rd are those of card.
type tokenizer struct {
	segments       *words.Iterator[[]byte]
	folded, ngrams []byte
	tokens         [][]byte
}

// split returns a document's words, and then its pairs and trigrams. Without ngrams it pairs only the characters of scripts
// that have no spaces, and blanks amounts. The result is valid until the next call.
func (t *tokenizer) split(document []byte, ngrams bool) [][]byte {
	isASCII := t.fold(document)
	t.tokens, t.ngrams = t.tokens[:0], t.ngrams[:0]
	if t.segments == nil {
		t.segments = words.FromBytes(nil)
	}
	for rest := t.folded; len(rest) > 0; {
		if rest[0] <= ' ' || rest[0] == unicode.MaxASCII {
			rest = rest[1:]
			continue
		}
		n := plainWord(rest)
		if n == 0 {
			t.segments.SetText(rest)
			t.segments.Next()
			if n = t.segments.End(); !ngrams {
				blankAmount(rest[:n])
			}
		}
		word := rest[:n]
		if rest = rest[n:]; n > maxWordBytes {
			word = bytes.ToValidUTF8(word[:maxWordBytes], nil)
		}
		if word[0] < utf8.RuneSelf || unicode.IsOneOf(visible, firstRune(word)) {
			t.tokens = append(t.tokens, word)
		}
	}
	all := t.tokens
	for i := 0; i < len(all) && (ngrams || !isASCII); i++ {
		if i > 0 && (ngrams || isUnspaced(firstRune(all[i-1])) && isUnspaced(firstRune(all[i]))) {
			t.add(append(append(append(t.ngrams, all[i-1]...), ' '), all[i]...))
		}
		if ngrams {
			t.addTrigrams(all[i])
		}
	}
	return t.tokens
}

// plainWord returns the length of a text's first word if ASCII alone decides that, or else 0. That saves most calls
// of the library.
func plainWord(text []byte) (n int) {
	for n < len(text) && isAlphanumeric[text[n]] {
		n++
	}
	if n == 0 && text[0] < utf8.RuneSelf && text[0] != '_' {
		n++
	} else if n+1 < len(text) && joinsWords[text[n]] && (isAlphanumeric[text[n+1]] || text[n+1] >= utf8.RuneSelf) || n < len(text) && text[n] == '_' {
		return 0
	}
	if n < len(text) && text[n] >= utf8.RuneSelf {
		return 0
	}
	return n
}

// blankAmount turns a word such as 1,234.5 into 0,000.0. Amounts seldom repeat, but their forms do.
func blankAmount(word []byte) {
	if len(bytes.TrimLeft(word, "0123456789.,")) == 0 && bytes.ContainsAny(word, ".,") {
		for i, b := range word {
			word[i] = min(b, '0')
		}
	}
}

// fold sets t.folded to a document without case or compatibility forms.
func (t *tokenizer) fold(document []byte) (isASCII bool) {
	var all byte
	t.folded = append(t.folded[:0], document...)
	for i, b := range document {
		t.folded[i], all = lowerCase[b], all|b
	}
	if all >= utf8.RuneSelf {
		document = bytes.ReplaceAll(bytes.ToValidUTF8(document, []byte(" ")), []byte("’"), []byte("'"))
		t.folded = norm.NFKC.Append(t.folded[:0], cases.Fold().Bytes(norm.NFKC.Bytes(document))...)
	}
	return all < utf8.RuneSelf
}

// add takes t.ngrams with one more token appended.
func (t *tokenizer) add(ngrams []byte) {
	t.tokens, t.ngrams = append(t.tokens, ngrams[len(t.ngrams):]), ngrams
}

func (t *tokenizer) addTrigrams(word []byte) {
	next := func(at int) int {
		_, size := utf8.DecodeRune(word[at:])
		return at + size
	}
	first, second := 0, next(0)
	if second == len(word) {
		return
	}
	third := next(second)
	t.add(append(append(t.ngrams, word[:third]...), '*'))
	for ; third < len(word); first, second, third = second, third, next(third) {
		t.add(append(append(append(t.ngrams, '*'), word[first:next(third)]...), '*'))
	}
	t.add(append(append(t.ngrams, '*'), word[first:]...))
}

var joinsWords = [256]bool{'.': true, ',': true, ':': true, ';': true, '\'': true}

var lowerCase, isAlphanumeric = func() (lower [256]byte, alphanumeric [256]bool) {
	for b := range rune(utf8.RuneSelf) {
		lower[b], alphanumeric[b] = byte(unicode.ToLower(b)), unicode.IsLetter(b) || unicode.IsDigit(b)
	}
	return lower, alphanumeric
}()

var (
	visible  = []*unicode.RangeTable{unicode.L, unicode.N, unicode.P, unicode.S}
	unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}
)

// isUnspaced reports whether a character is of a script that is written without spaces.
func isUnspaced(r rune) bool { return r >= '\u0e00' && unicode.IsOneOf(unspaced, r) }

func firstRune(text []byte) rune {
	r, _ := utf8.DecodeRune(text)
	return r
}

// isProse reports whether some texts have over two words each on average.
func isProse(texts []string) bool {
	breaks := 0
	for _, text := range texts {
		for _, r := range text[:min(len(text), 256)] {
			if r == ' ' {
				breaks += 2
			} else if isUnspaced(r) {
				breaks++
			}
		}
	}
	return breaks >= 3*len(texts)
}

// ByWord takes a number for each of a row's tokens, and moves those of pairs and trigrams to the row's words that they
// are from. It drops a trigram that is only in words outside the vocabulary.
func ByWord(tokens []string, numbers []float64) map[string]float64 {
	var t tokenizer
	byWord, wordsOf := map[string]float64{}, map[string][]string{}
	for _, token := range tokens {
		text := []byte(token)
		if one, other, isPair := bytes.Cut(text, []byte(" ")); isPair {
			wordsOf[token] = []string{string(one), string(other)}
		} else if len(text) < 3 || text[0] != '*' && text[len(text)-1] != '*' {
			t.tokens = append(t.tokens[:0], text)
			t.addTrigrams(text)
			for _, part := range t.tokens {
				wordsOf[string(part)] = append(wordsOf[string(part)], token)
			}
		}
	}
	for i, token := range tokens {
		for _, word := range wordsOf[token] {
			byWord[word] += numbers[i] / float64(len(wordsOf[token]))
		}
	}
	return byWord
}
