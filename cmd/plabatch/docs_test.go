package main

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const docsRoot = "../.."

var (
	docsFence = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```$")
	// docsCommand matches a call of plabatch, after any variables, up to the end of its arguments.
	docsCommand = regexp.MustCompile(`(?m)^(?:\w+=\S+ )*(?:go run \./cmd/|\./)?plabatch ([^|<>&;#\n]*)`)
	docsWord    = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	// docsVarying matches what differs between machines: times and kernels.
	docsVarying = regexp.MustCompile(`\b([\d.]+m?s|avx512|avx2|neon|vek|go)\b`)
)

// docsPages returns the text of each page of the manual, and of any further globs, by its path.
func docsPages(t *testing.T, more ...string) map[string]string {
	pages := map[string]string{}
	for _, glob := range append(more, "README.md", "docs/*.md") {
		paths, err := filepath.Glob(filepath.Join(docsRoot, glob))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			pages[path] = docsRead(t, path)
		}
	}
	return pages
}

func docsRead(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// docsBlocks returns a page's code blocks in one language, with continued lines joined.
func docsBlocks(page, language string) (blocks []string) {
	for _, fence := range docsFence.FindAllStringSubmatch(page, -1) {
		if fence[1] == language {
			blocks = append(blocks, strings.ReplaceAll(fence[3], "\\\n", " "))
		}
	}
	return blocks
}

// docsRun runs plabatch, and returns both of its streams together.
func docsRun(t *testing.T, line string) (code int, printed string) {
	args := docsWord.FindAllString(line, -1)
	for i, word := range args {
		args[i] = strings.Trim(word, `'"`)
	}
	var output bytes.Buffer
	return run(t.Context(), console{&output, &output}, args), output.String()
}

// docsLines returns lines without indentation, runs of spaces or what varies. "..." is no line.
func docsLines(text string) (lines []string) {
	for line := range strings.Lines(docsVarying.ReplaceAllString(text, "_")) {
		if line = strings.Join(strings.Fields(line), " "); line != "" && line != "..." {
			lines = append(lines, line)
		}
	}
	return lines
}

// A page's console blocks run in order in one folder. A command must print the lines under it, in
// order, and may print others. It must succeed, unless an error message is shown.
func TestDocsConsoleBlocksAreTrue(t *testing.T) {
	for path, page := range docsPages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			folder := t.TempDir()
			if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(docsRoot, "examples"))); err != nil {
				t.Fatal(err)
			}
			t.Chdir(folder)
			for _, step := range strings.Split("\n"+strings.Join(docsBlocks(page, "console"), ""), "\n$ ")[1:] {
				line, shown, _ := strings.Cut(step, "\n")
				command := docsCommand.FindStringSubmatch(line)
				if command == nil {
					t.Fatalf("only plabatch can be run, so put this in an sh block: %s", line)
				}
				code, printed := docsRun(t, command[1])
				if (code != 0) != strings.Contains("\n"+shown, "\nplabatch: ") {
					t.Fatalf("%s\nexits %d:\n%s", line, code, printed)
				}
				rest := docsLines(printed)
				for _, want := range docsLines(shown) {
					at := slices.Index(rest, want)
					if at < 0 {
						t.Fatalf("%s\ndoes not print %q, but:\n%s", line, want, printed)
					}
					rest = rest[at+1:]
				}
			}
		})
	}
}

func TestDocsShellBlocksParse(t *testing.T) {
	for path, page := range docsPages(t) {
		for _, command := range docsCommand.FindAllStringSubmatch(strings.Join(docsBlocks(page, "sh"), ""), -1) {
			// Flags are parsed in order, so a wrong one is reported before --help is reached.
			if code, printed := docsRun(t, command[1]+" --help"); code != 0 {
				t.Errorf("%s: %s\n%s", path, command[0], printed)
			}
		}
	}
}

// A block whose fence names a file is an extract from it.
func TestDocsExtractsAreCurrent(t *testing.T) {
	for path, page := range docsPages(t, "docs/*/*.md") {
		for _, fence := range docsFence.FindAllStringSubmatch(page, -1) {
			if fence[2] == "" {
				continue
			}
			source := docsRead(t, filepath.Join(docsRoot, fence[2]))
			if !strings.Contains(strings.Join(strings.Fields(source), " "), strings.Join(strings.Fields(fence[3]), " ")) {
				t.Errorf("%s: the extract from %s is out of date", path, fence[2])
			}
		}
	}
}

func TestDocsNameEveryFlag(t *testing.T) {
	flag := regexp.MustCompile(`--[a-z][a-z-]*`)
	documented := flag.FindAllString(strings.Join(slices.Collect(maps.Values(docsPages(t))), "\n"), -1)
	for name := range commands {
		_, usage := docsRun(t, name+" --help")
		for _, found := range flag.FindAllString(usage, -1) {
			if !slices.Contains(documented, found) {
				t.Errorf("the docs do not mention %s %s", name, found)
			}
		}
	}
}

func TestDocsLinksResolve(t *testing.T) {
	relative := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for path, page := range docsPages(t, "*.md", "bench/*.md", "docs/*/*.md", "examples/*.md", "examples/*/*.md") {
		for _, link := range relative.FindAllStringSubmatch(docsFence.ReplaceAllString(page, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link[2] != "" && !slices.Contains(docsAnchors(docsRead(t, target)), link[2]) {
				t.Errorf("%s: %s has no heading #%s", path, target, link[2])
			}
		}
	}
}

// docsAnchors names a page's headings as GitHub does.
func docsAnchors(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTrainHelpListsEachFlagOnceAndLeadsWithTen(t *testing.T) {
	flags, defined := newFlags("", "", ""), new(trainFlags)
	defined.defineDataFlags(flags)
	defined.defineLearningFlags(flags)
	defined.defineRunFlags(flags)
	_, usage := docsRun(t, "train --help")
	flags.VisitAll(func(f *pflag.Flag) {
		if listed := regexp.MustCompile(`(?m)^ {6}--`+f.Name+` `).FindAllString(usage, -1); len(listed) != 1 {
			t.Errorf("--%s is listed %d times", f.Name, len(listed))
		}
	})
	if first := strings.Split(usage, "\n\n")[2]; strings.Count(first, "\n      --") != 10 {
		t.Errorf("it leads with %s", first)
	}
}

func TestTheManualStaysShort(t *testing.T) {
	const maxWords = 15_000
	if words := len(strings.Fields(strings.Join(slices.Collect(maps.Values(docsPages(t, "CHANGELOG.md"))), "\n"))); words > maxWords {
		t.Errorf("the README, the changelog and the users' pages have %d words", words)
	}
}
