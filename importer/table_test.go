package importer

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/lethe/lethe/internal/testkit"
)

const (
	columnNames = "time,action,user,order note"
	firstRow    = `2024-05-01T10:00:00Z,a,zoë,"5"" disk, used"`
	secondRow   = "2024-05-01T10:01:00Z,b,ben,"
)

func TestAnOrdinaryCSVGivesTheSameEventsAsACleanOne(t *testing.T) {
	clean := lines(columnNames, firstRow, secondRow)
	want := collectText(t, clean).events
	if data := gjson.Get(want[0], "data").Raw; len(want) != 2 || data != `{"time":"2024-05-01T10:00:00Z","action":"a","user":"zoë","order_note":"5\" disk, used"}` {
		t.Fatalf("got %q", want)
	}
	separated := func(by string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", by), "disk"+by, "disk,")
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("#TYPE System.Object\r\n" + clean)
	testkit.Check(t, err)
	for name, text := range map[string]string{
		"byte-order mark":   byteOrderMark + clean,
		"PowerShell":        utf16,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll("title\n"+clean, "\n", "\r"),
		"no final newline":  strings.TrimSpace(clean),
		"semicolons":        "sep=;\n" + separated(";"),
		"tabs":              separated("\t"),
		"bare quote":        strings.Replace(separated("\t"), `"5"" disk, used"`, `5" disk, used`, 1),
		"spaces":            separated(", "),
		"title":             lines("Audit log, May", "", "Exported by,someone,,") + clean,
		"empty rows":        lines("", columnNames, ",,,", firstRow, "  ", "", secondRow, ",,,"),
		"header's spelling": lines(` TIME ,"Action",User,Order  Note`, firstRow, secondRow),
		"empty columns":     lines(","+columnNames+",", ","+firstRow, ","+secondRow+",,"),
		"joined files":      lines(columnNames, firstRow, byteOrderMark+columnNames, secondRow),
		"gzip":              zipped(t, clean),
	} {
		t.Run(name, func(t *testing.T) {
			byteByByte := collect(t, Options{Stdin: iotest.OneByteReader(strings.NewReader(text))}, "-")
			for _, got := range []*collected{collectText(t, text), byteByByte} {
				if !slices.Equal(got.events, want) || got.rejected != nil {
					t.Errorf("got %q", *got)
				}
			}
		})
	}
	western, err := charmap.Windows1252.NewEncoder().String(clean)
	testkit.Check(t, err)
	if got := collectWith(t, Options{Encoding: "windows-1252"}, western); !slices.Equal(got.events, want) {
		t.Errorf("got %q", *got)
	}
	for _, encoding := range []string{"", "utf-8"} {
		if got := collectWith(t, Options{Encoding: encoding}, western); !slices.Equal(got.rejected, []string{"f:2: " + errNotUTF8.Error()}) {
			t.Errorf("got %q", *got)
		}
	}
}

func TestBadRowsAreReportedAndTheRestImported(t *testing.T) {
	const at = "2024-05-01T10:00:00Z,"
	for _, test := range []struct{ text, actions, rejected string }{
		{lines("title", columnNames, "", at+"x,Lund, Dagny,note", secondRow), "b", "f:4: the header has 4 columns, and this row has 5"},
		{lines(columnNames, at+"a,ana,\"two\nlines\"", at+"x"), "a", "f:4: the header has 4 columns, and this row has 2"},
		{lines(columnNames, at+`x,"ana,`, firstRow, secondRow), "b", "f:2: the quotes in this row do not pair up; lines 2 to 3 were passed over"},
		{"title\r\n" + columnNames + "\r\n" + secondRow + "\r\n\r\nx\r\n", "b", "f:5: the header has 4 columns, and this row has 1"},
		{lines(columnNames, at+",ana,", secondRow), "b", "f:2: action: missing, and a csv record needs it"},
		{lines(columnNames, firstRow, at+`x,"`+strings.Repeat("x\n", maxRecordBytes)), "a", "f:3: " + errRowTooLarge.Error() + restNotRead},
		{lines("name,price", "tea,3"), "", "f:1: " + causeUnknown},
		{strings.Repeat("x", 2*maxHeaderBytes), "", "f:1: " + causeUnknown},
		{lines("UserId,AuditData", "ana,"), "", "f:2: Operation: missing, and a m365 record needs it"},
	} {
		if got := collectText(t, test.text); actions(got.events) != test.actions || !slices.Equal(got.rejected, []string{test.rejected}) {
			t.Errorf("got %q and %q, want %q", actions(got.events), got.rejected, test.rejected)
		}
	}
}

func TestColumnNamesNeverCollide(t *testing.T) {
	got := collectText(t, lines("Date,Time (UTC),Event,a.b,a,x.y,X.Z,note,Note,,x.y", "d,2024-05-01 10:00,e,1,2,3,4,5,6,7,8"))
	const want = `{"date":"d","time_utc":"2024-05-01 10:00","event":"e","a.b":"1","a":"2","x":{"y":"3","z":"4","y_2":"8"},"note":"5","note_2":"6","column_10":"7"}`
	if len(got.events) != 1 || gjson.Get(got.events[0], "data").Raw != want {
		t.Errorf("got %q", *got)
	}
}

func TestMicrosoftsExportsGiveTheSameEvent(t *testing.T) {
	const record = `{"CreationTime":"2024-05-01T10:00:00","Id":"1","Operation":"FileAccessed","UserId":"ana@example.org"}`
	cell := `"` + strings.ReplaceAll(record, `"`, `""`) + `"`
	want := collectText(t, record).events
	for _, text := range []string{
		lines("CreationDate,UserIds,Operations,AuditData", "2024-05-01T10:00:00.0000000Z,ana@example.org,FileAccessed,"+cell),
		lines("RecordId,CreationDate,RecordType,Operation,UserId,AuditData,AssociatedAdminUnits", "1,5/1/2024 10:00:00 AM,6,FileAccessed,ana@example.org,"+cell+","),
		lines(`"RecordType","CreationDate","UserIds","Operations","AuditData","ResultIndex"`, `"x","01/05/2024 10:00","ana@example.org","FileAccessed",`+cell+`,"7"`),
		`[{"UserIds":"ana@example.org","AuditData":` + string(appendString(nil, record)) + `}]`,
		`{"value":[{"userPrincipalName":"ana@example.org","createdDateTime":"2024-05-01T10:00:00Z","auditData":` + record + `}]}`,
	} {
		if got := collectText(t, text); len(want) != 1 || !slices.Equal(got.events, want) {
			t.Errorf("%s gave %q", text, *got)
		}
	}
}

func TestANameIsAnAliasOnlyWhereThereIsNoOther(t *testing.T) {
	for row, want := range map[string]string{"Ana Lund,N/A,-": "user//Ana Lund", "Ana Lund,,a@example.org": "user///a@example.org", "Ana Lund,7,": "user/7"} {
		got := collectText(t, lines("time,action,user,user_id,email", "1714557600,a,"+row))
		if len(got.events) != 1 || summary(got.events[0]) != "csv | a |  | "+want {
			t.Errorf("%s gave %q", row, *got)
		}
	}
}

func TestIDsThatASpreadsheetChangedNeverJoinPeople(t *testing.T) {
	got := collectText(t, lines("time,action,user_id,email", "1714557600,a,17.0,", "1714557600,a,1.23457E+11,ana@example.org"))
	if len(got.events) != 2 || summary(got.events[0]) != "csv | a |  | user/17" || summary(got.events[1]) != "csv | a |  | user///ana@example.org" {
		t.Errorf("got %q", *got)
	}
}
