package console

import (
	"context"
	"errors"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
)

func signOut(v *visit) error {
	if err := v.end(); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", -1)
	if !v.session.isUser() {
		return v.redirect(v.Root + "/sign-in")
	}
	return v.redirect(withParameters(v.Root+"/sign-in", "log", v.Caller.Log)) // which offers their provider
}

// end ends the cookie's session, if it has one.
func (v *visit) end() error {
	err := v.resume()
	if err == nil {
		err = v.endSession(lethe.WithCaller(v.context(), v.Caller.Party))
	}
	if errors.Is(err, account.ErrBadKey) {
		return nil
	}
	return err
}

func (v *visit) endSession(ctx context.Context) error {
	if v.session.isUser() {
		return directory.SignOut(ctx, v.console.Store, v.session.Key)
	}
	log, err := v.console.Store.Log(ctx, v.Caller.Log)
	if err != nil {
		return err
	}
	if v.session.ByLink {
		_, err = v.console.Accounts.Revoke(ctx, log, v.Caller.Party.ID)
		return err
	}
	_, _, err = log.Once(ctx, v.session.end(), func(ctx context.Context) (bool, error) {
		return true, log.RecordActivity(ctx, lethe.Activity{Name: "console.signed_out"})
	})
	return err
}
