package sqldb

import (
	"encoding/hex"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// ASCII escapes each character of a JSON text that is not ASCII. The result means the same, and
// fits a text column in a database of any encoding.
func ASCII(json []byte) string {
	if utf8.RuneCount(json) == len(json) && utf8.Valid(json) {
		return string(json)
	}
	escaped := make([]byte, 0, len(json))
	for _, r := range string(json) {
		if r < utf8.RuneSelf {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}

// Literal returns an SQL expression of type text whose value is s, for a query in the mode [Peek].
// It is in hexadecimal, so that no text and no setting of the server can make it mean anything else.
func (db *DB) Literal(s string) string {
	digits := hex.EncodeToString([]byte(s))
	if db.Kind() == SQLite {
		return "CAST(x'" + digits + "' AS TEXT)"
	}
	return "convert_from(decode('" + digits + "', 'hex'), pg_client_encoding())"
}
