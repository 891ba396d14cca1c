package rewrite

import (
	"cmp"
	"go/ast"
	"go/scanner"
	"go/token"
	"slices"
	"strings"
)

// Note is something that the user should check after a rewrite.
type Note struct {
	Topic   Topic
	File    string
	Line    int // in the original file
	NewLine int // in the rewritten one
	Text    string
}

// Topic says what a Note is about.
type Topic int

// The topics, from the most serious to the least.
const (
	Assertion Topic = iota // a type assertion or type switch on a timer or ticker
	Export                 // an exported declaration whose type changed
	Generated              // a generated file that changed
	Wait                   // a wait inside another package, which stays as it is
)

// A pendingNote is a Note whose line in the rewritten file is not known yet.
type pendingNote struct {
	topic Topic
	at    *ast.Ident
	text  string
}

func (f *file) note(topic Topic, at *ast.Ident, text string) {
	f.notes = append(f.notes, pendingNote{topic, at, text})
}

func (f *file) isTest() bool { return strings.HasSuffix(f.name, "_test.go") }

// noteAssertions notes type assertions and cases of type switches that now name a type of package
// timers. The compiler cannot tell whether the value was made by code that was rewritten too.
func (f *file) noteAssertions(carriers carriers) {
	check := func(asserted ast.Expr) {
		if cause := carriers.find(f, asserted); cause != nil {
			f.note(Assertion, cause, "type assertion on "+cause.Name)
		}
	}
	for node := range ast.Preorder(f.syntax) {
		switch node := node.(type) {
		case *ast.TypeAssertExpr:
			check(node.Type)
		case *ast.TypeSwitchStmt:
			for _, clause := range node.Body.List {
				for _, asserted := range clause.(*ast.CaseClause).List {
					check(asserted)
				}
			}
		}
	}
}

// These wait on a timer of the runtime, inside a package that is not rewritten.
var (
	waitingFuncs = []string{
		"context.WithDeadline", "context.WithDeadlineCause", "context.WithTimeout", "context.WithTimeoutCause",
		"net.DialTimeout", "net/http.TimeoutHandler", "golang.org/x/time/rate.NewLimiter",
	}
	waitingMethods     = []string{"SetDeadline", "SetReadDeadline", "SetWriteDeadline"}
	typesWithDeadlines = []string{"net.Dialer", "net/http.Client", "net/http.Server", "net/http.Transport"}
)

// noteWaits notes the waits that no rewrite can make punctual. Those in tests are of no interest.
func (f *file) noteWaits() {
	if f.isTest() {
		return
	}
	note := func(at *ast.Ident, text string) {
		if !f.isExempt(at) {
			f.note(Wait, at, text)
		}
	}
	for node := range ast.Preorder(f.syntax) {
		if name, ok := f.refersTo(node, waitingFuncs); ok {
			note(f.refs[node].member, name)
		}
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if slices.Contains(waitingMethods, node.Sel.Name) {
				note(node.Sel, node.Sel.Name)
			}
		case *ast.CompositeLit:
			if name, ok := f.refersTo(node.Type, typesWithDeadlines); ok {
				for _, field := range deadlineFields(node) {
					note(field, name+"."+field.Name)
				}
			}
		}
	}
}

// refersTo reports whether node is one of these members of imported packages, and returns its name.
func (f *file) refersTo(node ast.Node, members []string) (name string, ok bool) {
	ref, ok := f.refs[node]
	if !ok || !slices.Contains(members, pathOf(ref.from)+"."+ref.member.Name) {
		return "", false
	}
	return nameOf(ref.from) + "." + ref.member.Name, true
}

func deadlineFields(literal *ast.CompositeLit) (fields []*ast.Ident) {
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			if key, ok := pair.Key.(*ast.Ident); ok && (strings.HasSuffix(key.Name, "Timeout") || key.Name == "Deadline") {
				fields = append(fields, key)
			}
		}
	}
	return fields
}

func (f *file) noteGenerated() {
	if len(f.edits) > 0 && ast.IsGenerated(f.syntax) {
		f.note(Generated, f.syntax.Name, "generated file")
	}
}

// locateNotes returns the file's notes with their lines. Imports and formatting move lines, but a
// note's identifier is still the same occurrence of its name in the rewritten source.
func (f *file) locateNotes(rewritten []byte) (notes []Note) {
	if len(f.notes) == 0 {
		return nil
	}
	before, after := identifiers(f.source), identifiers(rewritten)
	for _, n := range f.notes {
		note := Note{Topic: n.topic, File: f.name, Line: f.line(n.at.Pos()), NewLine: f.line(n.at.Pos()), Text: n.text}
		// A package that is itself named time has fewer occurrences of that name afterwards.
		if i := slices.Index(before[n.at.Name], note.Line); i < len(after[n.at.Name]) {
			note.NewLine = after[n.at.Name][i]
		}
		notes = append(notes, note)
	}
	slices.SortStableFunc(notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	return notes
}

// identifiers returns, for each name, the line of each of its occurrences.
func identifiers(source []byte) map[string][]int {
	lines := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(lines, source, nil, 0)
	found := map[string][]int{}
	for {
		switch pos, kind, name := s.Scan(); kind {
		case token.EOF:
			return found
		case token.IDENT:
			found[name] = append(found[name], lines.PositionFor(pos, false).Line)
		}
	}
}
