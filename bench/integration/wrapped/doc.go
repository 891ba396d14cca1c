// Package wrapped tests idle connections, wrapped and unwrapped, with other people's listeners, servers and protocols.
package wrapped
