package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/egress"
)

func (a *app) providerCommand() *cobra.Command {
	type removed struct {
		Name string `json:"name"`
	}
	table := a.tabulate("There are no providers. Add one with `lethe provider set`.", func(p directory.Provider) []string {
		return []string{p.Name, p.Issuer, strings.Join(p.TrustedDomains, ","), strconv.FormatBool(p.CreateUsers)}
	}, "PROVIDER", "ISSUER", "TRUSTED DOMAINS", "CREATES USERS")
	return parent("provider", "Set the OpenID Connect providers that users sign in through", a.providerSetCommand(), &cobra.Command{
		Use: "list", Short: "List the providers", Args: noArguments,
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, _ []string) ([]directory.Provider, error) {
			return users.Providers(ctx)
		}, table),
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a provider, with its links and sign-ins; its users stay", Args: arguments(1, 1, "one name"),
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (removed, error) {
			return removed{args[0]}, users.RemoveProvider(ctx, args[0])
		}, func(r removed) error {
			a.out.linef("Removed provider %s.", r.Name)
			return nil
		}),
	})
}

func (a *app) providerSetCommand() *cobra.Command {
	var p directory.Provider
	var secretFile string
	var roles []string
	command := &cobra.Command{
		Use:   "set NAME --issuer URL --client-id ID --client-secret-file FILE",
		Short: "Add a provider, or replace all its settings",
		Long: `Add a provider, or replace all its settings but the secret, which stays unless given.
If the same provider also sends users by SCIM, give its scim account the same NAME.

By default nobody unknown can sign in, no address is trusted, and nobody gets a role.`,
		Example: `  lethe provider set okta --issuer https://example.okta.com --client-id 0oa1 \
    --client-secret-file secret.txt --trust-domain example.org --scope groups --role Security=auditor`,
		Args: arguments(1, 1, "one name"),
	}
	flags := command.Flags()
	flags.StringVar(&p.Issuer, "issuer", "", "the issuer's `URL`, exactly as its tokens give it")
	flags.StringVar(&p.ClientID, "client-id", "", "Lethe's `ID` at the provider")
	flags.StringVar(&secretFile, "client-secret-file", "", "the `FILE` of the client secret, or - for standard input")
	flags.StringSliceVar(&p.Scopes, "scope", nil, "a `SCOPE` to ask for beside openid, email and profile")
	flags.StringSliceVar(&p.TrustedDomains, "trust-domain", nil, "a `DOMAIN` in which a verified address finds an existing user")
	flags.BoolVar(&p.CreateUsers, "create-users", false, "make a user at someone's first sign-in")
	flags.StringVar(&p.GroupsClaim, "groups-claim", "", "the `CLAIM` that lists a person's groups, instead of groups")
	flags.StringArrayVar(&roles, "role", nil, "`GROUP=ROLE` gives a role to one of those groups")
	flags.StringVar((*string)(&p.DefaultRole), "default-role", "", "a `ROLE` for everyone who signs in")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		p.Name, p.Roles = args[0], map[string]account.Role{}
		for _, pair := range roles {
			group, role, found := strings.CutLast(pair, "=") // a group's name may be an LDAP one
			if !found || group == "" {
				return usagef("--role takes GROUP=ROLE")
			}
			p.Roles[group] = account.Role(role)
		}
		if err := p.Check(); err != nil {
			return err
		}
		secret, err := a.readSecret(secretFile)
		if err != nil {
			return err
		}
		return a.withUsers(ctx, creates, func(users *directory.Directory) error {
			if err := users.SetProvider(ctx, p, secret); err != nil {
				return err
			}
			return a.show(p, func(p directory.Provider) error {
				a.out.linef("Users sign in at /auth/%[1]s/%[2]s/start. Register /auth/%[1]s/%[2]s/callback, on the server's URL, as the redirect.", a.settings.Log, p.Name)
				return nil
			})
		})
	})
	return command
}

// reach returns where the server is reached, and what it may reach for a tenant.
func (a *app) reach() (publicURL string, policy egress.Policy, err error) {
	if publicURL = a.settings.PublicURL; publicURL != "" {
		parsed, err := url.Parse(publicURL)
		if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Host == "" || strings.ContainsAny(publicURL, "@?#") {
			return "", nil, usagef("public-url takes a URL such as https://lethe.example.org")
		}
	}
	if policy, err = egress.ParsePolicy(a.settings.EgressAllow); err != nil {
		return "", nil, usagef("egress-allow: %v", err)
	}
	return publicURL, policy, nil
}

func (a *app) readSecret(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	lines, err := a.readLines(path)
	if err != nil {
		return "", err
	} else if len(lines) != 1 {
		return "", usagef("the file of the client secret must hold one line, and holds %d", len(lines))
	}
	return lines[0], nil
}

const maxLinesBytes = 1 << 20

// readLines returns the lines of a small file, or of "-", that are not blank or comments.
func (a *app) readLines(path string) (lines []string, err error) {
	content := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), maxLinesBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", path, err)
	case len(text) > maxLinesBytes:
		return nil, usagef("%s is over the limit of 1 MiB", path)
	case !utf8.Valid(text) || strings.Contains(string(text), "\x00"):
		return nil, usagef("%s is not UTF-8 text", path)
	}
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "# ") {
			lines = append(lines, line)
		}
	}
	return lines, nil
}
