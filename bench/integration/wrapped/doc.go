// Package wrapped tests loop.Conn with other people's listeners, servers and protocols.
package wrapped
