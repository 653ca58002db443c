// Package settings says where a store is and which log is meant. A flag wins
// over the environment, which wins over lethe.yaml.
//
// Every error matches [model.ErrInvalid]. None quotes a setting's value, which
// may hold a password.
package settings

import (
	"cmp"
	"os"
	"strings"

	"github.com/lethe/lethe/internal/model"
)

// Settings are those that every command shares. An empty Database, Archive or
// MasterKey is in Data.
type Settings struct {
	Data      string
	Database  string
	Archive   string
	MasterKey string
	Witnesses string
	Log       string
	JSON      bool
	// The rest are for some commands only, which check them.
	MaintenanceDatabase, AccountsPerHour                     string
	Listen, TLSCert, TLSKey, Background, Interval, RateLimit string
	PublicURL, EgressAllow, RequireVolume                    string
}

// Setting is a value that a flag, a variable or the file can give.
type Setting struct {
	// Name is the flag, and the key in the file.
	Name     string
	Variable string
	Default  string
	Usage    string
	// Commands, if there are any, are the only ones that have the flag.
	Commands []string
	// IsSwitch lets the flag stand alone for true.
	IsSwitch bool
	// location is true where a value can be a path.
	location bool
	field    func(*Settings) *string
}

// All lists the settings that are text.
var All = []Setting{
	{
		Name: "data", Variable: "LETHE_DATA", Default: "lethe-data", location: true,
		Usage: "the store's `DIR`",
		field: func(s *Settings) *string { return &s.Data },
	},
	{
		Name: "database", Variable: "LETHE_DATABASE", location: true,
		Usage: "a postgres:// `URL` or a SQLite file, instead of DIR/lethe.db",
		field: func(s *Settings) *string { return &s.Database },
	},
	{
		Name: "archive", Variable: "LETHE_ARCHIVE", location: true,
		Usage: "the archive's path or s3:// `URL`, instead of DIR/archive",
		field: func(s *Settings) *string { return &s.Archive },
	},
	{
		Name: "master-key", Variable: "LETHE_MASTER_KEY_URL", location: true,
		Usage: "the master key's `URL`: a path, env:NAME or vault://, instead of DIR/master.key",
		field: func(s *Settings) *string { return &s.MasterKey },
	},
	{
		Name: "log", Variable: "LETHE_LOG", Default: "default",
		Usage: "the log's `NAME`",
		field: func(s *Settings) *string { return &s.Log },
	},
	{
		Name: "witnesses", Variable: "LETHE_WITNESSES",
		Usage: "a `LIST` of witnesses to cosign checkpoints, as 'KEY URL, KEY URL'",
		field: func(s *Settings) *string { return &s.Witnesses },
	},
	{
		Name: "maintenance-database", Variable: "LETHE_MAINTENANCE_DATABASE", Commands: []string{"prune", "serve"},
		Usage: "the postgres:// `URL` of the role that deletes pruned events",
		field: func(s *Settings) *string { return &s.MaintenanceDatabase },
	},
	{
		Name: "accounts-per-hour", Variable: "LETHE_ACCOUNTS_PER_HOUR", Default: "100", Commands: []string{"account", "owner", "serve"},
		Usage: "the `NUMBER` of new key accounts that the store admits in an hour",
		field: func(s *Settings) *string { return &s.AccountsPerHour },
	},
	{
		Name: "listen", Variable: "LETHE_LISTEN", Default: "127.0.0.1:7410", Commands: []string{"console", "serve"},
		Usage: "the `ADDRESS` to listen on",
		field: func(s *Settings) *string { return &s.Listen },
	},
	{
		Name: "tls-cert", Variable: "LETHE_TLS_CERT", location: true, Commands: []string{"console", "serve"},
		Usage: "a PEM certificate's `FILE`, to serve HTTPS",
		field: func(s *Settings) *string { return &s.TLSCert },
	},
	{
		Name: "tls-key", Variable: "LETHE_TLS_KEY", location: true, Commands: onlyServe,
		Usage: "the `FILE` of the certificate's key",
		field: func(s *Settings) *string { return &s.TLSKey },
	},
	{
		Name: "background", Variable: "LETHE_BACKGROUND", Default: "true", Commands: onlyServe, IsSwitch: true,
		Usage: "verify, prune and sweep in the background; a `SWITCH` that =false turns off",
		field: func(s *Settings) *string { return &s.Background },
	},
	{
		Name: "interval", Variable: "LETHE_INTERVAL", Default: "1h", Commands: onlyServe,
		Usage: "the `PERIOD` between rounds of background work, at least 1m",
		field: func(s *Settings) *string { return &s.Interval },
	},
	{
		Name: "rate-limit", Variable: "LETHE_RATE_LIMIT", Default: "50000", Commands: onlyServe,
		Usage: "the `NUMBER` of requests a second that one account may make to one replica",
		field: func(s *Settings) *string { return &s.RateLimit },
	},
	{
		Name: "public-url", Variable: "LETHE_PUBLIC_URL", Commands: []string{"console", "serve"},
		Usage: "the `URL` at which browsers and providers reach the server, if it is behind a proxy",
		field: func(s *Settings) *string { return &s.PublicURL },
	},
	{
		Name: "egress-allow", Variable: "LETHE_EGRESS_ALLOW", Commands: onlyServe,
		Usage: "private `NETWORKS` that a tenant's URL may lead to, such as 10.1.0.0/16,127.0.0.1",
		field: func(s *Settings) *string { return &s.EgressAllow },
	},
	{
		Name: "require-volume", Variable: "LETHE_REQUIRE_VOLUME", Default: "false", Commands: onlyServe, IsSwitch: true,
		Usage: "a `SWITCH` for containers: refuse to keep any part of the store where it would go with the container",
		field: func(s *Settings) *string { return &s.RequireVolume },
	},
}

var onlyServe = []string{"serve"}

// The flags that have no variable, and the file that is read unless one is named.
const (
	ConfigFlag  = "config"
	JSONFlag    = "json"
	DefaultFile = "lethe.yaml"
)

// Load works out the settings. Flags holds, by name, those that were given. An
// application's defaults, where it has them, take the place of Lethe's own.
func Load(flags map[string]string, defaults Settings) (Settings, error) {
	path, named := flags[ConfigFlag]
	if !named {
		path = DefaultFile
	}
	file, err := readFile(path, named)
	if err != nil {
		return Settings{}, err
	}
	settings := Settings{JSON: file.json}
	if value, set := flags[JSONFlag]; set {
		settings.JSON = value == "true"
	}
	for _, s := range All {
		chosen := s.choose(flags, file, defaults)
		// Empty is how a script's unset variable arrives. The default in its place
		// would quietly put history somewhere else.
		if chosen.origin != "" && strings.TrimSpace(chosen.value) == "" {
			return Settings{}, model.Invalidf("%s is empty: give it a value, or leave it out for the default", chosen.origin)
		}
		*s.field(&settings) = chosen.value
	}
	return settings, nil
}

// given is a value, and where it was given. A default has no origin.
type given struct{ value, origin string }

func (s Setting) choose(flags map[string]string, file file, defaults Settings) given {
	if value, set := flags[s.Name]; set {
		return given{value, "--" + s.Name}
	}
	if value, set := os.LookupEnv(s.Variable); set {
		return given{value, s.Variable}
	}
	if value, set := file.values[s.Name]; set {
		return value
	}
	return given{value: cmp.Or(*s.field(&defaults), s.Default)}
}

// Shown returns the default that help shows. It shows none where Lethe has none of
// its own, because an application's URL may hold a password.
func (s Setting) Shown(defaults Settings) string {
	if s.Default == "" {
		return ""
	}
	return cmp.Or(*s.field(&defaults), s.Default)
}
