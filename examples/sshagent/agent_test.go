package main

import (
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/lethe/lethe"
	keys "github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"

func TestTheFolderFollowsTheUsers(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, options := t.Context(), directory.With(lethe.Options{})
	f := lethetest.New(t, lethetest.Database(testdb.Postgres(t)), lethetest.Projections(options.Projections...), lethetest.Listeners(options.Listeners...))
	served, err := server.New(f.Store, server.Options{})
	check(err)
	listening := httptest.NewServer(served)
	defer listening.Close()
	accounts, err := keys.New(f.Store, keys.Options{})
	check(err)
	a := agent{url: listening.URL + "/v1/logs/test", name: "bastion", dir: t.TempDir()}
	_, a.key, err = accounts.Create(ctx, f.Log, keys.Spec{Name: "bastion", Role: keys.Agent})
	check(err)

	users := directory.Of(f.Log)
	name := func(id, name string) {
		_, err := users.UpdateUser(ctx, id, directory.UserChange{Provisioning: new(true), AccountName: &name, SSHKeys: &[]string{sshKey}})
		check(err)
	}
	create := func(login string) (id, file string) {
		user, err := users.CreateUser(ctx, directory.Profile{Login: login})
		check(err)
		name(user.ID, login)
		return user.ID, marker + user.ID + "\n" + sshKey + "\n"
	}
	holds := func(fails bool, want map[string]string) {
		t.Helper()
		if err := a.sync(ctx); (err != nil) != fails {
			t.Fatalf("sync: %v", err)
		}
		entries, err := os.ReadDir(a.dir)
		check(err)
		got := map[string]string{}
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(a.dir, entry.Name()))
			check(err)
			got[entry.Name()] = string(content)
		}
		if want["root"] = "by hand"; !maps.Equal(got, want) {
			t.Fatalf("the folder holds %q, want %q", got, want)
		}
	}
	check(os.WriteFile(filepath.Join(a.dir, "root"), []byte("by hand"), 0o600))
	check(os.WriteFile(filepath.Join(a.dir, "lost"), []byte(marker+"made after the backup\n"), 0o600))
	ana, anaFile := create("ana")
	ben, benFile := create("ben")
	holds(false, map[string]string{"ana": anaFile, "ben": benFile})

	name(ana, "costa")
	name(ben, "ana")
	holds(false, map[string]string{"costa": anaFile, "ana": benFile})

	// A file that it cannot write keeps no other from being removed.
	name(ben, "root")
	f.Erase(ana)
	holds(true, map[string]string{})
	name(ben, "ben")
	holds(false, map[string]string{"ben": benFile})
	if agent, err := users.Agent(ctx, "bastion"); err != nil || agent.Behind != 0 {
		t.Errorf("the agent is at %+v, %v", agent, err)
	}
}
