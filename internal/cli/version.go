package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const modulePath = "github.com/lethe/lethe"

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// release is set by the linker in the project's own builds.
var release string

// buildVersion falls back on what the Go toolchain stamped from the module or from git.
func buildVersion() version {
	built := version{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		// In an application that mounts the commands, Lethe is a dependency.
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				built.Version = module.Version
			}
		}
	}
	built.Version = cmp.Or(release, built.Version)
	return built
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArguments,
		RunE: a.action(func(context.Context, []string) error {
			return a.show(buildVersion(), func(v version) error {
				a.out.linef("lethe %s (%s, %s)", v.Version, v.Go, v.Platform)
				return nil
			})
		}),
	}
}
