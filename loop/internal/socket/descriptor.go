package socket

import (
	"io"
	"io/fs"
	"syscall"
)

// SpliceSize is the largest pipe that Linux grants by default, and so the most that one Fill takes.
const SpliceSize = 1 << 20

// IsFile reports whether v is a regular file of package os.
func IsFile[T any](v T) bool {
	conn, ok := standard(v, "os")
	file, canStat := conn.(interface{ Stat() (fs.FileInfo, error) })
	if !ok || !canStat {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// Source returns the descriptor that may be spliced from in place of reading r, or nil.
func Source(r io.Reader) syscall.RawConn { return spliceable(r) }

// Sink returns the descriptor that may be spliced to in place of writing w, or nil.
func Sink(w io.Writer) syscall.RawConn { return spliceable(w) }

func spliceable[T any](v T) syscall.RawConn {
	if !canSplice {
		return nil
	}
	conn, isSocket := standard(v, "net")
	isStream := isSocket && !(Socket{direct, conn}).KeepsMessages()
	if !isStream && !IsFile(v) {
		return nil
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil
	}
	return raw
}
