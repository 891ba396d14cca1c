// Package dashboard tests loop/dashboard with what the library may not import: a database, a
// browser, and Prometheus's parser.
package dashboard
