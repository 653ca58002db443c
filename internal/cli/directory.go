package cli

import (
	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
)

func (a *app) directoryCommands() []*cobra.Command {
	return []*cobra.Command{{Use: "user", Hidden: true}}
}

func withDirectory(options lethe.Options) lethe.Options { return options }
