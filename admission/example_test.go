package admission_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	_ "modernc.org/sqlite"

	"github.com/lethe/lethe/admission"
)

// Two invitations an hour, however many are withdrawn.
func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would have its own memory
	_, err = db.Exec(`CREATE TABLE invitations (code text PRIMARY KEY)`)
	check(err)

	budget, err := admission.New(admission.Options{Table: "invitation_ledger", Limit: 2, Window: time.Hour})
	check(err)
	check(budget.Create(ctx, db))

	invite := func(code string) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, `INSERT INTO invitations VALUES ($1)`, code); err != nil {
			return err
		}
		if err := budget.Take(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	}

	for _, code := range []string{"a", "b", "c"} {
		err := invite(code)
		if refused, ok := errors.AsType[*admission.RefusedError](err); ok {
			fmt.Println(code, "must wait", refused.RetryAfter.Round(time.Hour))
			continue
		}
		check(err)
		fmt.Println(code, "is invited")
		_, err = db.Exec(`DELETE FROM invitations`)
		check(err)
	}
	// Output:
	// a is invited
	// b is invited
	// c must wait 1h0m0s
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
