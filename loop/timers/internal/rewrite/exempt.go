package rewrite

import (
	"bytes"
	"fmt"
	"go/ast"
	"regexp"
	"strings"
)

// exemptions are the parts of a file that its comments ask to leave alone.
type exemptions struct {
	file  bool
	lines map[int]bool
}

// directive matches a comment such as //usetimers:ignore, in any case and spacing. A reason may
// follow it, and another tool's directive may come before it.
var directive = regexp.MustCompile(`(?i)(?://|^/\*)\s*usetimers\s*:\s*(ignore file\s*$|[\w-]+)`)

func (f *file) readExemptions() error {
	f.exempt.lines = map[int]bool{}
	for _, group := range f.syntax.Comments {
		for _, comment := range group.List {
			match := directive.FindStringSubmatch(comment.Text)
			if match == nil {
				continue
			}
			line := f.line(comment.Pos())
			switch strings.ToLower(strings.TrimSpace(match[1])) {
			case "ignore":
				f.exempt.lines[line] = true
				if f.startsLine(comment) && (strings.HasPrefix(comment.Text, "//") || f.endsLine(comment)) {
					f.exempt.lines[f.line(group.End())+1] = true
				}
			case "ignore-file", "ignore file":
				f.exempt.file = true
			default:
				return fmt.Errorf("%s:%d: unknown comment usetimers:%s; write //usetimers:ignore or //usetimers:ignore-file", f.name, line, match[1])
			}
		}
	}
	return nil
}

func (f *file) startsLine(comment *ast.Comment) bool {
	before := f.source[f.lines.LineStart(f.line(comment.Pos()))-1 : comment.Pos()-1]
	return len(bytes.TrimSpace(before)) == 0
}

func (f *file) endsLine(comment *ast.Comment) bool {
	after, _, _ := bytes.Cut(f.source[comment.End()-1:], []byte("\n"))
	return len(bytes.TrimSpace(after)) == 0
}

func (f *file) isExempt(node ast.Node) bool {
	return f.exempt.file || f.exempt.lines[f.line(node.Pos())]
}
