//go:build !nosqlite

package durable

import _ "modernc.org/sqlite"
