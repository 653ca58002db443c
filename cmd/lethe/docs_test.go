package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/cli"
	"github.com/lethe/lethe/internal/testkit"
)

const projectRoot = "../.."

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(projectRoot, name))
	testkit.Check(t, err)
	return string(text)
}

// pages names the Markdown files, from the project's root.
func pages(t *testing.T) (names []string) {
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(projectRoot, pattern))
		testkit.Check(t, err)
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(filepath.ToSlash(path), projectRoot+"/"))
		}
	}
	if len(names) < 20 {
		t.Fatalf("found only the pages %q", names)
	}
	return names
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

// blocks returns a page's code in one language.
func blocks(page, language string) (found []string) {
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		if block[1] == language {
			found = append(found, block[2])
		}
	}
	return found
}

// matches returns the first group of each match.
func matches(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range matches(`(?m)^#+ (.*)`, fenced.ReplaceAllString(page, "")) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return all
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	index := readPage(t, "docs/README.md")
	for _, name := range pages(t) {
		if page, ok := strings.CutPrefix(name, "docs/"); ok && page != "README.md" && !strings.Contains(index, "("+page+")") {
			t.Errorf("docs/README.md does not list %s", page)
		}
		prose := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(fenced.ReplaceAllString(readPage(t, name), ""), "")
		for _, link := range matches(`\]\(([^):]+)\)`, prose) {
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join(projectRoot, target)); err != nil {
				t.Errorf("%s links to %s, which is missing", name, link)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", name, link)
			}
		}
	}
}

// commandLines returns what follows each lethe that a page tells its reader to type.
func commandLines(page string) []string {
	shell := strings.ReplaceAll(strings.Join(append(blocks(page, "sh"), blocks(page, "console")...), ""), "\\\n", "")
	prose := fenced.ReplaceAllString(page, "")
	return slices.Concat(
		matches(`(?m)(?:^|^\$ |\$\(|\| |=\S+ |-u lethe |exec lethe )lethe ([^|#)\n]+)`, shell),
		matches(`(?m)^    (?:\$ )?lethe ([^#\n]+)`, prose),
		matches("`lethe ([^`]+)`", prose),
	)
}

func TestTheDocsCommandsAndFlagsExist(t *testing.T) {
	root := cli.Program{}.Commands()
	root.InitDefaultCompletionCmd()
	formatLabel, commandName := regexp.MustCompile(` v1\b`), regexp.MustCompile(`^[a-z][a-z-]*$`)
	count := 0
	for _, name := range pages(t) {
		for _, line := range commandLines(readPage(t, name)) {
			if formatLabel.MatchString(line) {
				continue
			}
			count++
			command, rest, err := root.Find(strings.Fields(line))
			if err != nil || command.HasSubCommands() && len(rest) > 0 && commandName.MatchString(rest[0]) {
				t.Errorf("%s: there is no command `lethe %s`", name, line)
				continue
			}
			command.InitDefaultHelpFlag() // also merges in the flags of its parents
			for _, flag := range matches(`(?:^|[ \[])--([a-z][a-z-]*)`, line) {
				if command.Flags().Lookup(flag) == nil {
					t.Errorf("%s: `%s` has no flag --%s", name, command.CommandPath(), flag)
				}
			}
		}
	}
	if count < 100 {
		t.Errorf("found only %d command lines", count)
	}
}
