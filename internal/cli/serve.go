package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/server"
)

func (a *app) serveCommand() *cobra.Command {
	var sample, restore bool
	var nextKey string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the console and the HTTP API, and do background work",
		Long: `Serve the console and the HTTP API, whose reference is at /docs, until a signal comes.
It makes the store and the log if there are none. On PostgreSQL, any number of replicas
can serve one store. Other commands work meanwhile.`,
		Example: `  lethe serve --sample
  lethe serve --listen :7410 --tls-cert cert.pem --tls-key key.pem`,
		Args: noArguments,
	}
	command.Flags().BoolVar(&sample, "sample", false, `fill the log "`+server.SampleLog+`" with made-up events`)
	command.Flags().BoolVar(&restore, "restore", false, "serve nothing but one restore, to whoever has the token that is printed, and exit")
	command.Flags().StringVar(&nextKey, "next-master-key", "", "the `URL` of an existing key that an admin of all logs may rotate to")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		// Whatever can be refused is, before a store is made.
		options, err := a.serverOptions()
		if err = cmp.Or(err, engine.CheckLogName(a.settings.Log)); err != nil {
			return err
		}
		if restore && (sample || nextKey != "") {
			return usagef("serve --restore does nothing else, so it takes neither --sample nor --next-master-key")
		}
		if options.Rotation, err = nextRotation(ctx, nextKey); err != nil {
			return err
		}
		certificate, err := a.certificate()
		if err != nil {
			return err
		}
		if _, _, err := net.SplitHostPort(a.settings.Listen); err != nil {
			return usagef("listen takes HOST:PORT, such as 127.0.0.1:7410, or :7410 for every interface")
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.settings.Listen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close()
		if a.program.OnServe != nil {
			a.program.OnServe()
		}
		if restore {
			return a.serveRestore(ctx, options, listener, certificate)
		}
		return a.withEitherKey(ctx, options, func(store *lethe.Store) error {
			s, err := server.New(store, options)
			if err = cmp.Or(err, engine.Of(store).CheckArchive(ctx)); err != nil {
				return err
			}
			a.prepareLogs(ctx, store, sample, options.Logger)
			a.greet(ctx, store, listener.Addr().(*net.TCPAddr), certificate != nil, options.Logger)
			return s.Serve(ctx, listener, certificate)
		})
	})
	return command
}

func (a *app) serverOptions() (options server.Options, err error) {
	options.Version, options.Logger = buildVersion().Version, a.logger()
	background, err := strconv.ParseBool(a.settings.Background)
	if err != nil {
		return options, usagef("background takes true or false")
	}
	interval, err := lethe.ParsePeriod(a.settings.Interval)
	if options.NoBackground, options.Interval = !background, time.Duration(interval); err != nil {
		return options, usagef("interval: %v", err)
	} else if options.Interval < server.MinInterval {
		return options, usagef("an interval of %s is under the minimum of 1m; to stop background work, set background to false", interval)
	}
	if options.Limits.PerSecond, err = positive("rate-limit", a.settings.RateLimit); err != nil {
		return options, err
	}
	if options.PublicURL, options.Egress, err = a.reach(); err != nil {
		return options, err
	}
	options.Accounts, err = a.accountOptions()
	return options, err
}

func positive(setting, text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		return 0, usagef("%s takes a whole number from 1", setting)
	}
	return number, nil
}

func (a *app) certificate() (*server.Certificate, error) {
	switch cert, key := a.settings.TLSCert, a.settings.TLSKey; {
	case cert == "" && key == "":
		return nil, nil
	case cert == "" || key == "":
		return nil, usagef("TLS needs both tls-cert and tls-key")
	default:
		return server.LoadCertificate(cert, key)
	}
}

// logger writes JSON, unless a person is watching.
func (a *app) logger() *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == "error" {
			return slog.String("error", hidePasswords(attribute.Value.String()))
		}
		return attribute
	}}
	if isTerminal(a.stderr) && !a.settings.JSON {
		return slog.New(slog.NewTextHandler(a.stderr, options))
	}
	return slog.New(slog.NewJSONHandler(a.stderr, options))
}

// prepareLogs does not fail, because one log's trouble must not keep the others from being served.
func (a *app) prepareLogs(ctx context.Context, store *lethe.Store, sample bool, logger *slog.Logger) {
	if _, err := store.CreateLog(ctx, a.settings.Log); err != nil {
		logger.Error("a log does not open", "log", a.settings.Log, "error", err.Error())
	}
	if sample {
		if err := server.FillSample(ctx, store); err != nil {
			logger.Error("the sample was not filled", "log", server.SampleLog, "error", err.Error())
		}
	}
}

// urlOf warns of an address that others can reach without TLS.
func urlOf(address *net.TCPAddr, secure bool, logger *slog.Logger) string {
	if secure {
		return "https://" + address.String()
	}
	if !address.IP.IsLoopback() {
		logger.Warn("keys and personal values cross the network in the clear, unless a proxy adds TLS; see --tls-cert")
	}
	return "http://" + address.String()
}

func (a *app) greet(ctx context.Context, store *lethe.Store, address *net.TCPAddr, secure bool, logger *slog.Logger) {
	url := urlOf(address, secure, logger)
	logger.Info("listening", "url", url, "console", url+"/console/", "docs", url+"/docs", "version", buildVersion().Version)
	if accounts, err := a.accountsOf(store); err == nil {
		if exist, err := accounts.Exist(ctx); err == nil && !exist {
			logger.Info("there is no key yet; make the first with the same store settings",
				"command", a.program.spell("lethe account create first --role admin --all-logs"))
			if err := a.offerLink(ctx, store, address.String()); err != nil {
				logger.Error("no sign-in link was printed", "error", err.Error())
			}
		}
	}
}
