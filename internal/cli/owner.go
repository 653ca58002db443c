package cli

import "github.com/spf13/cobra"

func (a *app) ownerCommand() *cobra.Command { return &cobra.Command{Use: "owner", Hidden: true} }
