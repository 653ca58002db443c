package cli

import "github.com/spf13/cobra"

func (a *app) holdCommand() *cobra.Command { return &cobra.Command{Use: "hold", Hidden: true} }
