package delivery_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/lethe/lethe/delivery"
)

// An installer that runs three times gives its agent one token.
func Example() {
	ctx := context.Background()
	home, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(home)) }()
	db, err := sql.Open("sqlite", filepath.Join(home, "app.db"))
	check(err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE agents (token_hash text PRIMARY KEY)`)
	check(err)

	var key [32]byte // an application keeps this with its other keys
	rand.Read(key[:])
	deliveries, err := delivery.New(delivery.Options[*sql.Tx]{Tables: "handover", Key: key, Update: delivery.Transactions(db)})
	check(err)
	check(deliveries.Create(ctx))

	request := delivery.Request[*sql.Tx]{
		Mutation: "enrol-agent-7", Kind: "agent-token", Dir: filepath.Join(home, "private"),
		Draw: func(random io.Reader) (delivery.Secret, error) {
			fmt.Println("drawing a token")
			token := make([]byte, 32)
			_, err := io.ReadFull(random, token)
			return delivery.Secret{Value: hex.EncodeToString(token)}, err
		},
		Store: func(ctx context.Context, tx *sql.Tx, _ delivery.Delivery, token string) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO agents VALUES ($1)`, fmt.Sprintf("%x", sha256.Sum256([]byte(token))))
			return err
		},
	}
	install := func() {
		issued, err := deliveries.Issue(ctx, request)
		check(err)
		files, err := os.ReadDir(request.Dir)
		check(err)
		fmt.Println(issued.State, files)
	}
	install()
	install()
	// The agent has read "secret" from the file.
	_, err = deliveries.Acknowledge(ctx, request.Mutation, request.Dir)
	check(err)
	install()
	// Output:
	// drawing a token
	// issued [- enrol-agent-7.ready.json]
	// issued [- enrol-agent-7.ready.json]
	// acknowledged []
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
