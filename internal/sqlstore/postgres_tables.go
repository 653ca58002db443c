package sqlstore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
)

// scratchSettings hide every table but the temporary ones, and fix how values are
// written as text.
const scratchSettings = `SET LOCAL search_path = pg_temp; ` + withoutTimeouts + `;
	SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex`

// scratch is temporary tables on a connection of their own. A row that changes
// often gets slower with each version until its transaction ends, so transactions
// are chained; a pooler then also keeps the same server connection.
func (d *postgresDialect) scratch(ctx context.Context) (*Scratch, error) {
	conn, err := d.locks.Conn(ctx)
	if err != nil {
		return nil, err
	}
	scratch := &Scratch{
		Tx:      Tx{Queries{d, &pipeline{conn: conn, began: true, overlap: true}}, conn},
		confine: "SET TRANSACTION READ ONLY", breathe: "COMMIT AND CHAIN; " + scratchSettings,
	}
	scratch.close = func() { releaseConn(conn, scratch.script(ctx, "ROLLBACK; DISCARD TEMP") == nil) }
	if err := scratch.script(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; "+scratchSettings); err != nil {
		scratch.Close()
		return nil, err
	}
	return scratch, nil
}

func (d *postgresDialect) describe(scratch bool) (columns, references string) {
	tables := `t.relkind IN ('r', 'p') AND t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())`
	if scratch {
		tables = `t.relkind IN ('r', 'p') AND t.relnamespace = pg_my_temp_schema()`
	}
	return `SELECT t.relname::text, c.attname::text, format_type(c.atttypid, c.atttypmod), (c.attgenerated <> '')::int,
			(EXISTS (SELECT FROM pg_constraint k WHERE k.conrelid = t.oid AND k.contype IN ('p', 'u', 'f', 'x') AND c.attnum = ANY(k.conkey))
			OR EXISTS (SELECT FROM pg_index i JOIN pg_depend e ON e.classid = 'pg_class'::regclass AND e.objid = i.indexrelid
				WHERE i.indisunique AND e.refobjid = t.oid AND e.refobjsubid = c.attnum))::int,
			coalesce((SELECT string_agg(pg_get_constraintdef(k.oid), ' ') FROM pg_constraint k WHERE k.conrelid = t.oid AND k.contype = 'c'), '')
		FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
		WHERE ` + tables + ` ORDER BY t.oid, c.attnum`,
		`SELECT t.relname::text, p.relname::text FROM pg_class t JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'f'
		JOIN pg_class p ON p.oid = k.confrelid WHERE ` + tables
}

func (d *postgresDialect) unsupported() string {
	return `SELECT CASE relkind WHEN 'S' THEN 'the sequence ' WHEN 'v' THEN 'the view ' ELSE 'the relation ' END || relname
			FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind NOT IN ('r', 'i')
		UNION ALL SELECT 'the deferred constraint ' || conname FROM pg_constraint WHERE connamespace = pg_my_temp_schema() AND condeferred
		UNION ALL SELECT 'the trigger ' || tgname FROM pg_trigger JOIN pg_class t ON t.oid = tgrelid
			WHERE t.relnamespace = pg_my_temp_schema() AND NOT tgisinternal`
}

var postgresRedacted = map[string]string{
	"text": model.Redacted, "character varying": model.Redacted, "json": string(projection.RedactedText), "jsonb": string(projection.RedactedText),
	"smallint": "0", "integer": "0", "bigint": "0", "real": "0", "double precision": "0", "numeric": "0", "interval": "0",
	"boolean": "false", "bytea": `\x`, "date": "0001-01-01", "inet": "0.0.0.0", "uuid": "00000000-0000-0000-0000-000000000000",
	"timestamp with time zone": "0001-01-01 00:00:00Z", "timestamp without time zone": "0001-01-01 00:00:00",
}

var typeModifier = regexp.MustCompile(`\((\d+)[\d,]*\)`)

func (d *postgresDialect) redacted(columnType string) projection.Cell {
	if strings.HasSuffix(columnType, "[]") {
		return projection.TextCell("{}")
	}
	text := postgresRedacted[typeModifier.ReplaceAllString(columnType, "")]
	if length := typeModifier.FindStringSubmatch(columnType); text == "" || text == model.Redacted && length != nil && len(length[1]) < 2 {
		return ""
	}
	return projection.TextCell(text)
}

func (d *postgresDialect) literal(cell projection.Cell) string {
	return "E" + quoteText(strings.ReplaceAll(cell.Text(), `\`, `\\`))
}

func (d *postgresDialect) cell() string { return "%s::text" }

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// load uses COPY's text format, in which the server reads any type from its text.
func (d *postgresDialect) load(ctx context.Context, tx *Tx, table projection.Table, rows iter.Seq2[[]projection.Cell, error]) error {
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	reader, writer := io.Pipe()
	copied := make(chan error, 1)
	go func() {
		copied <- withNative(tx.conn, func(conn *pgx.Conn) error {
			_, err := conn.PgConn().CopyFrom(ctx, reader, fmt.Sprintf("COPY %s (%s) FROM STDIN", quoteName(table.Name), quoteNames(table.Columns, "%s")))
			return err
		})
		_ = reader.Close()
	}()
	_ = writer.CloseWithError(writeCopy(bufio.NewWriterSize(writer, 64<<10), rows))
	return <-copied
}

func writeCopy(out *bufio.Writer, rows iter.Seq2[[]projection.Cell, error]) error {
	var line []byte
	for row, err := range rows {
		if err != nil {
			return errors.New("the rows could not be read") // this text goes to the server's log
		}
		line = line[:0]
		for _, cell := range row {
			if cell == projection.Null {
				line = append(line, "\\N\t"...)
			} else {
				line = append(append(line, copyEscapes.Replace(cell.Text())...), '\t')
			}
		}
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
