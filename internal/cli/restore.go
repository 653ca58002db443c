package cli

import "github.com/spf13/cobra"

func (a *app) restoreCommands() []*cobra.Command { return nil }
