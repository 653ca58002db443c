package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
)

// destinationFlags are those of both create and change.
type destinationFlags struct {
	forward.Spec
	secretFile, caFile string
	after              int64
}

func (d *destinationFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&d.URL, "url", "", "the receiver's `URL`; for syslog, tls://HOST:PORT or tcp://HOST:PORT")
	flags.StringVar(&d.secretFile, "secret-file", "", "the `FILE` of Splunk's token, a webhook's whsec_ key, or a syslog client's certificate and key; - is standard input")
	flags.StringVar(&d.caFile, "ca-file", "", "the `FILE` of the PEM certificates to trust, instead of the system's")
	flags.BoolVar(&d.Personal, "personal", false, "send personal values, which no erasure can then reach, instead of pseudonyms")
	flags.StringSliceVar(&d.Actions, "action", nil, "send only this `ACTION`, which may end in *, and erasures")
	flags.StringVar(&d.Index, "index", "", "Splunk's `INDEX`, instead of the token's default")
	flags.Int64Var(&d.after, "after", 0, "send the events after number `SEQ`; 0 is the whole history")
}

// load reads the files that the flags name.
func (d *destinationFlags) load(a *app, command *cobra.Command) (err error) {
	d.After = given(command, "after", d.after)
	if command.Flags().Changed("secret-file") {
		if d.Secret, err = a.readText("--secret-file", d.secretFile); err != nil {
			return err
		}
	}
	if d.caFile != "" {
		d.CA, err = a.readText("--ca-file", d.caFile)
	}
	return err
}

func (a *app) readText(flag, path string) (string, error) {
	if path == "" {
		return "", usagef("%s takes a file's path", flag)
	}
	lines, err := a.readLines(path)
	if err == nil && len(lines) == 0 {
		return "", usagef("the file of %s is empty", flag)
	}
	return strings.Join(lines, "\n"), err
}

type savedDestination struct {
	forward.Destination
	Secret string `json:"secret,omitempty"`
}

func (a *app) describeSaved(saved savedDestination) error {
	err := a.describeDestination(saved.Destination)
	if saved.Secret != "" {
		a.out.linef("%-14s %s", "Secret", saved.Secret)
		a.notef("Give the receiver this secret, to check signatures with. It is not shown again.")
	}
	return err
}

func (a *app) forwardCreateCommand() *cobra.Command {
	var d destinationFlags
	command := &cobra.Command{
		Use:   "create NAME --kind KIND --url URL",
		Short: "Add a destination",
		Long: `Add a destination. A running server then sends it each new event, in order and at
least once, with people as pseudonyms. A webhook's secret is made unless it is given.`,
		Example: `  lethe forward create hook --kind webhook --url https://siem.example.org/lethe
  lethe forward create splunk --kind splunk --url https://splunk.example.org:8088 --secret-file token.txt
  lethe forward create logs --kind syslog --url tls://logs.example.org:6514 --ca-file ca.pem --after 0`,
		Args: oneDestination,
	}
	command.Flags().StringVar((*string)(&d.Kind), "kind", "", "the `KIND` of receiver: webhook, splunk or syslog")
	d.addTo(command)
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		d.Name = args[0]
		if err := d.load(a, command); err != nil {
			return err
		}
		if err := d.Check(); err != nil {
			return err
		}
		return a.forwarding(ctx, a.createsUnlessOwn(), func(saved savedDestination) error {
			defer a.notef("`lethe serve` does the sending. Try the receiver now with `lethe forward test %s`.", saved.Name)
			return a.describeSaved(saved)
		}, func(f *forward.Forwarder, log *lethe.Log) (saved savedDestination, err error) {
			saved.Destination, saved.Secret, err = f.Create(ctx, log, d.Spec)
			return saved, err
		})
	})
	return command
}

func (a *app) forwardChangeCommand() *cobra.Command {
	var d destinationFlags
	var newSecret bool
	command := &cobra.Command{
		Use:   "change NAME",
		Short: "Change the settings that are given, or move the cursor",
		Example: `  lethe forward change hook --new-secret
  lethe forward change hook --personal=false --action ''
  lethe forward change splunk --after 1200`,
		Args: oneDestination,
	}
	d.addTo(command)
	command.Flags().BoolVar(&newSecret, "new-secret", false, "make a webhook a new key, beside which the old one signs for a day; or drop a syslog client's certificate")
	command.MarkFlagsMutuallyExclusive("new-secret", "secret-file")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		if err := d.load(a, command); err != nil {
			return err
		}
		change := forward.Change{
			URL: given(command, "url", d.URL), Secret: given(command, "secret-file", d.Secret), CA: given(command, "ca-file", d.CA),
			Personal: given(command, "personal", d.Personal), Actions: given(command, "action", d.Actions), Index: given(command, "index", d.Index), After: d.After,
		}
		if newSecret {
			change.Secret = new("")
		}
		if change == (forward.Change{}) {
			return usagef("give a setting to change")
		}
		return a.changeDestination(ctx, args[0], change)
	})
	return command
}

func (a *app) changeDestination(ctx context.Context, name string, change forward.Change) error {
	return a.forwarding(ctx, changes, a.describeSaved, func(f *forward.Forwarder, log *lethe.Log) (saved savedDestination, err error) {
		saved.Destination, saved.Secret, err = f.Change(ctx, log, name, change)
		return saved, err
	})
}
