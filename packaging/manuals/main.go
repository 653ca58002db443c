// Command manuals writes lethe's manual pages and shell completions into a directory.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/lethe/lethe/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manuals DIR")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	pages, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(pages, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Program{}.Commands()
	root.DisableAutoGenTag = true
	asMarkdown(root)
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Lethe", Manual: "Lethe"}, pages),
		root.GenBashCompletionFileV2(filepath.Join(completions, "lethe.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_lethe")),
		root.GenFishCompletionFile(filepath.Join(completions, "lethe.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "lethe.ps1")),
	)
}

// asMarkdown keeps the help's tables as they are, since cobra reads the help as Markdown,
// where it takes four spaces to do that.
func asMarkdown(command *cobra.Command) {
	paragraphs := strings.Split(command.Long, "\n\n")
	for i, text := range paragraphs {
		if strings.Contains("\n"+text, "\n  ") {
			paragraphs[i] = "    " + strings.ReplaceAll(text, "\n", "\n    ")
		}
	}
	command.Long = strings.Join(paragraphs, "\n\n")
	for _, child := range command.Commands() {
		asMarkdown(child)
	}
}
