// Package agreement tests that a job behaves the same in memory and stored.
package agreement
