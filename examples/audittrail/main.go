// Audittrail adds an audit trail to a transaction that an application already has.
// The lines marked "Lethe" are all that it adds.
//
//	audittrail ana@example.org 500      sets a credit limit in ./shop.db
//	lethe search --database shop.db     shows who did
//
// It uses PostgreSQL if SHOP_DATABASE holds a URL.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/lethe/lethe"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: audittrail CLERK-EMAIL LIMIT")
	}
	limit, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = run(context.Background(), cmp.Or(os.Getenv("SHOP_DATABASE"), "shop.db"), lethe.DefaultDir, os.Args[1], limit)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, database, dir, clerk string, limit int) (err error) {
	db, err := openShop(ctx, database)
	if err != nil {
		return err
	}
	defer db.Close()

	// Lethe: its tables go in the shop's database, and its key and archive in dir.
	store, err := lethe.Open(ctx, lethe.Options{Database: database, Dir: dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	audit, err := store.CreateLog(ctx, "default")
	if err != nil {
		return err
	}

	return setCreditLimit(ctx, db, audit, clerk, "acme", limit)
}

func setCreditLimit(ctx context.Context, db *sql.DB, audit *lethe.Log, clerk, account string, limit int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit

	// Lethe: the event is stored if, and only if, tx commits.
	err = audit.AppendTx(ctx, tx, lethe.Event{
		Action:  "account.limit_set",
		Actor:   &lethe.Party{Email: clerk},
		Targets: []lethe.Party{{Type: "account", ID: account}},
		Data:    fmt.Appendf(nil, `{"limit":%d}`, limit),
	})
	if err != nil {
		return err
	}

	if _, err := tx.ExecContext(ctx, `UPDATE accounts SET credit_limit = $1 WHERE id = $2`, limit, account); err != nil {
		return err
	}
	return tx.Commit()
}
