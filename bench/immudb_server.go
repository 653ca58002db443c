package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"

	"github.com/codenotary/immudb/embedded/logger"
	"github.com/codenotary/immudb/pkg/api/schema"
	"github.com/codenotary/immudb/pkg/server"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// immudbServerSQL is immudb's SQL over gRPC. UnsafeMVCC can only be asked for in a
// transaction, which takes three calls, so a plain call is measured as well. That
// waits for the indexes at every commit. Both are slow, and get fewer events.
func immudbServerSQL() peer {
	return peer{"immudb gRPC SQL", []side{
		{name: "immudb gRPC SQL, one call", tenth: true, run: immudbOverGRPC(insertRows(immudbSession.insert))},
		{name: "immudb gRPC SQL, UnsafeMVCC", tenth: true, run: immudbOverGRPC(insertRows(immudbSession.insertUnsafely))},
	}}
}

// immudbServerKeyValue sets one key an event. A call waits for the sync and not for the index.
func immudbServerKeyValue() peer {
	const name = "immudb gRPC key-value"
	return side{name: name + ", no index keys", run: immudbOverGRPC(func(ctx context.Context, t *trial, sessions []immudbSession) error {
		var ids atomic.Uint64
		first, key := sessions[0], func(id uint64) []byte { return binary.BigEndian.AppendUint64([]byte("e"), id) }
		err := t.measure(t.Events, func() error {
			err := shareEvents(ctx, t.Input, httpClients, func(_ context.Context, client int, event []byte) error {
				_, err := sessions[client].Set(sessions[client].ctx, &schema.SetRequest{NoWait: true, KVs: []*schema.KeyValue{{Key: key(ids.Add(1)), Value: event}}})
				return err
			})
			if err == nil { // A read waits until the index has caught up.
				_, err = first.Get(first.ctx, &schema.KeyRequest{Key: key(1)})
			}
			return err
		})
		if err != nil {
			return err
		}
		keys, err := first.Count(first.ctx, &schema.KeyPrefix{Prefix: []byte("e")})
		return errors.Join(err, checkCount("keys", int64(keys.GetCount()), t.Events))
	})}.asPeer(name)
}

// immudbWork has a session for each client.
type immudbWork func(context.Context, *trial, []immudbSession) error

// immudbOverGRPC runs the server on loopback in the clients' own process, which if
// anything favours it.
func immudbOverGRPC(work immudbWork) step {
	return func(ctx context.Context, t *trial) error {
		password := "Aa1!" + rand.Text()
		immudb, err := startImmudb(t.Dir, password)
		if err != nil {
			return err
		}
		defer immudb.GrpcServer.Stop() // the databases end with the trial's process
		// One connection carries every session, so gRPC can send their calls together.
		conn, err := grpc.NewClient("passthrough:///"+immudb.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			return err
		}
		defer conn.Close()
		sessions, err := openImmudbSessions(ctx, schema.NewImmuServiceClient(conn), password)
		if err != nil {
			return err
		}
		return work(ctx, t, sessions)
	}
}

func insertRows(insert func(immudbSession, *schema.SQLExecRequest) error) immudbWork {
	return func(ctx context.Context, t *trial, sessions []immudbSession) error {
		if err := sessions[0].insert(&schema.SQLExecRequest{Sql: immudbSchema}); err != nil {
			return err
		}
		var ids atomic.Int64
		err := t.measure(t.Events, func() error {
			err := shareEvents(ctx, t.Input, httpClients, func(_ context.Context, client int, event []byte) error {
				request, err := immudbRequest(ids.Add(1), event)
				if err != nil {
					return err
				}
				return insert(sessions[client], request)
			})
			// A query waits until its index has caught up.
			for i := 0; i < len(immudbIndexes) && err == nil; i++ {
				_, err = sessions[0].number("SELECT id FROM events USE INDEX ON (" + immudbIndexes[i] + ") LIMIT 1")
			}
			return err
		})
		for i := 0; i < len(immudbIndexes) && err == nil; i++ {
			var count int64
			if count, err = sessions[0].number("SELECT COUNT(*) FROM events USE INDEX ON (" + immudbIndexes[i] + ")"); err == nil {
				err = checkCount("rows in the index on "+immudbIndexes[i], count, t.Events)
			}
		}
		return err
	}
}

func startImmudb(dir, password string) (*server.ImmuServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	immudb := server.DefaultServer()
	immudb.WithLogger(logger.NewSimpleLoggerWithLevel("immudb", os.Stderr, logger.LogError))
	// With text logs it prints a logo on standard output, where the measurement goes.
	immudb.WithOptions(server.DefaultOptions().WithDir(dir).WithListener(listener).WithAdminPassword(password).WithSynced(true).
		WithMetricsServer(false).WithWebServer(false).WithPgsqlServer(false).WithNoHistograms(true).WithLogFormat(logger.LogFormatJSON))
	if err := immudb.Initialize(); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	go func() { _ = immudb.GrpcServer.Serve(listener) }() // a failure reaches the clients
	return immudb, nil
}

// immudbSession is one client. Its context names the session.
type immudbSession struct {
	ctx context.Context
	schema.ImmuServiceClient
}

func openImmudbSessions(ctx context.Context, client schema.ImmuServiceClient, password string) ([]immudbSession, error) {
	open := func(database string) (immudbSession, error) {
		opened, err := client.OpenSession(ctx, &schema.OpenSessionRequest{Username: []byte("immudb"), Password: []byte(password), DatabaseName: database})
		return immudbSession{metadata.AppendToOutgoingContext(ctx, "sessionid", opened.GetSessionID()), client}, err
	}
	admin, err := open("defaultdb")
	if err != nil {
		return nil, err
	}
	// The server has no setting for the size of the index buffer.
	yes := &schema.NullableBool{Value: true}
	_, err = admin.CreateDatabaseV2(admin.ctx, &schema.CreateDatabaseRequest{Name: "bench", Settings: &schema.DatabaseNullableSettings{
		SyncFrequency: &schema.NullableMilliseconds{}, EmbeddedValues: yes, PreallocFiles: yes,
		FileSize: &schema.NullableUint32{Value: 64 << 20}, MaxConcurrency: &schema.NullableUint32{Value: 2 * httpClients},
		IndexSettings: &schema.IndexNullableSettings{
			FlushThreshold: &schema.NullableUint32{Value: 1_000_000}, FlushBufferSize: &schema.NullableUint32{Value: 1 << 20},
		},
	}})
	sessions := make([]immudbSession, httpClients)
	for i := 0; i < len(sessions) && err == nil; i++ {
		sessions[i], err = open("bench")
	}
	return sessions, err
}

func immudbRequest(id int64, event []byte) (*schema.SQLExecRequest, error) {
	at, err := timeOf(event)
	return &schema.SQLExecRequest{
		Sql: "INSERT INTO events (id, actor, action, at, body) VALUES (@id, @actor, @action, @at, @body)",
		Params: []*schema.NamedParam{
			{Name: "id", Value: &schema.SQLValue{Value: &schema.SQLValue_N{N: id}}},
			{Name: "actor", Value: &schema.SQLValue{Value: &schema.SQLValue_S{S: actorOf(event)}}},
			{Name: "action", Value: &schema.SQLValue{Value: &schema.SQLValue_S{S: actionOf(event)}}},
			{Name: "at", Value: &schema.SQLValue{Value: &schema.SQLValue_N{N: at.UnixNano()}}},
			{Name: "body", Value: &schema.SQLValue{Value: &schema.SQLValue_Bs{Bs: event}}},
		},
	}, err
}

func (s immudbSession) insert(request *schema.SQLExecRequest) error {
	_, err := s.SQLExec(s.ctx, request)
	return err
}

func (s immudbSession) insertUnsafely(request *schema.SQLExecRequest) error {
	// As with the embedded engine, a stale snapshot lets the indexes lag behind the writers.
	tx, err := s.NewTx(s.ctx, &schema.NewTxRequest{Mode: schema.TxMode_ReadWrite, UnsafeMVCC: true, SnapshotMustIncludeTxID: &schema.NullableUint64{}})
	if err != nil {
		return err
	}
	ctx := metadata.AppendToOutgoingContext(s.ctx, "transactionid", tx.TransactionID)
	if _, err = s.TxSQLExec(ctx, request); err == nil {
		_, err = s.Commit(ctx, &emptypb.Empty{})
	}
	return err
}

func (s immudbSession) number(query string) (int64, error) {
	result, err := s.UnarySQLQuery(s.ctx, &schema.SQLQueryRequest{Sql: query})
	if err != nil {
		return 0, err
	} else if len(result.Rows) == 0 {
		return 0, fmt.Errorf("no row from %s", query)
	}
	return result.Rows[0].Values[0].GetN(), nil
}
