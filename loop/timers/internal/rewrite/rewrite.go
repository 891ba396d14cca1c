// Package rewrite changes Go source from the timers of package time to those of package timers, and
// reports what the user should check afterwards.
//
// It goes by syntax alone. Type checking would need a separate build for each system and build tag.
package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"maps"
	"slices"
)

// TimersPath is the import path of package timers.
const TimersPath = "github.com/tickloop/tickloop/loop/timers"

// These are the names that package timers has in common with package time.
var (
	keepTypes   = []string{"After", "Sleep", "Tick"}
	changeTypes = []string{"AfterFunc", "NewTicker", "NewTimer", "Ticker", "Timer"}
)

// Options limit a rewrite.
type Options struct {
	KeepTypes bool // replace only the functions that change no type
}

// Result is the outcome of rewriting one directory.
type Result struct {
	Changed map[string][]byte // the new source of each file that changed
	Notes   []Note
}

// Package rewrites the files of one directory, given by name.
func Package(sources map[string][]byte, options Options) (Result, error) {
	var files []*file
	declared := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		f, err := parseFile(name, sources[name], declared)
		if err != nil {
			return Result{}, err
		}
		files = append(files, f)
	}
	for _, f := range files {
		f.plan(options)
	}
	carriers := findCarriers(files)

	result := Result{Changed: map[string][]byte{}}
	for _, f := range files {
		rewritten := f.source
		if len(f.edits) > 0 {
			formatted, err := format.Source(f.apply())
			if err != nil {
				return Result{}, fmt.Errorf("%s: %w", f.name, err)
			}
			rewritten = savedLike(f.source, formatted)
			result.Changed[f.name] = rewritten
		}
		f.noteAssertions(carriers)
		f.noteExports(carriers)
		f.noteWaits()
		f.noteGenerated()
		result.Notes = append(result.Notes, f.locateNotes(rewritten)...)
	}
	return result, nil
}

type file struct {
	name     string
	source   []byte
	syntax   *ast.File
	lines    *token.File
	declared map[string]bool // at the top level of any file in the directory
	exempt   exemptions

	refs  map[ast.Node]reference // by the selector, or by the identifier after a dot import
	edits []edit
	notes []pendingNote
}

// A reference is a use of a member of an imported package, such as time.Sleep.
type reference struct {
	from     *ast.ImportSpec
	member   *ast.Ident
	replaced bool
}

// changesType reports whether the rewrite makes a timer or ticker of another type here.
func (r reference) changesType() bool {
	return r.replaced && slices.Contains(changeTypes, r.member.Name)
}

type edit struct {
	from, to token.Pos
	text     string
}

// parseFile adds the file's top-level names to declared.
func parseFile(name string, source []byte, declared map[string]bool) (*file, error) {
	// With a set of its own, a position in the file is its offset plus one.
	positions := token.NewFileSet()
	syntax, parseErr := parser.ParseFile(positions, name, source, parser.ParseComments)
	f := &file{name: name, source: source, syntax: syntax, lines: positions.File(1), declared: declared}
	if err := f.readExemptions(); err != nil {
		return nil, err
	}
	if parseErr != nil && !f.exempt.file {
		return nil, parseErr
	}
	for name := range syntax.Scope.Objects {
		declared[name] = true
	}
	return f, nil
}

// line ignores //line comments, which point to other files.
func (f *file) line(pos token.Pos) int { return f.lines.PositionFor(pos, false).Line }

// plan finds the file's references, and makes the list of edits.
func (f *file) plan(options Options) {
	if f.exempt.file {
		return
	}
	f.findReferences()
	qualifier, imported := f.timersName()
	stillUsed := map[*ast.ImportSpec]bool{}
	for node, ref := range f.refs {
		name := ref.member.Name
		wanted := slices.Contains(keepTypes, name) || !options.KeepTypes && slices.Contains(changeTypes, name)
		if pathOf(ref.from) != "time" || !wanted || f.isExempt(ref.member) {
			stillUsed[ref.from] = true
			continue
		}
		ref.replaced = true
		f.refs[node] = ref
		f.edits = append(f.edits, edit{node.Pos(), ref.member.Pos(), qualifier + "."})
	}
	if len(f.edits) > 0 {
		f.updateImports(qualifier, imported, stillUsed)
	}
}

func (f *file) findReferences() {
	imports := map[string]*ast.ImportSpec{}
	for _, spec := range f.syntax.Imports {
		if name := nameOf(spec); name != "." || pathOf(spec) == "time" {
			imports[name] = spec
		}
	}
	// An identifier that the file does not declare in any enclosing scope comes from an import,
	// or from another file.
	foreign := map[*ast.Ident]bool{}
	for _, ident := range f.syntax.Unresolved {
		foreign[ident] = true
	}
	f.refs = map[ast.Node]reference{}
	for node := range ast.Preorder(f.syntax) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if x, ok := node.X.(*ast.Ident); ok && foreign[x] && imports[x.Name] != nil {
				f.refs[node] = reference{from: imports[x.Name], member: node.Sel}
			}
		case *ast.Ident:
			if imports["."] != nil && foreign[node] && node.IsExported() && !f.declared[node.Name] {
				f.refs[node] = reference{from: imports["."], member: node}
			}
		}
	}
}

func (f *file) apply() []byte {
	slices.SortStableFunc(f.edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var out []byte
	next := 0
	for _, e := range f.edits {
		out = append(append(out, f.source[next:e.from-1]...), e.text...)
		next = int(e.to - 1)
	}
	return append(out, f.source[next:]...)
}

// savedLike gives formatted source the line ends and the byte order mark of the original, which
// formatting drops. Without them a diff would show every line as changed.
func savedLike(original, formatted []byte) []byte {
	if 2*bytes.Count(original, []byte("\r\n")) > bytes.Count(original, []byte("\n")) {
		formatted = bytes.ReplaceAll(formatted, []byte("\n"), []byte("\r\n"))
	}
	if mark := []byte("\uFEFF"); bytes.HasPrefix(original, mark) {
		return append(mark, formatted...)
	}
	return formatted
}
