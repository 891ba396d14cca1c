// Package rewrite changes Go source from the timers of package time to those of package timers.
package rewrite

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
)

const timersPath = "github.com/tickloop/tickloop/loop/timers"

// moved lists the names that package timers has in common with package time.
var moved = []string{"After", "AfterFunc", "NewTicker", "NewTimer", "Sleep", "Tick", "Ticker", "Timer"}

// Package rewrites the files of one directory, given by name, and returns those that changed.
func Package(sources map[string][]byte) (map[string][]byte, error) {
	var files []*file
	declared := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		// With a set of its own, a position in the file is its offset plus one.
		syntax, err := parser.ParseFile(token.NewFileSet(), name, sources[name], parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for name := range syntax.Scope.Objects {
			declared[name] = true
		}
		files = append(files, &file{name: name, source: sources[name], syntax: syntax, declared: declared})
	}
	changed := map[string][]byte{}
	for _, f := range files {
		if f.plan(); len(f.edits) == 0 {
			continue
		}
		source, err := format.Source(f.apply())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		changed[f.name] = source
	}
	return changed, nil
}

type file struct {
	name     string
	source   []byte
	syntax   *ast.File
	declared map[string]bool // at the top level of any file in the directory
	edits    []edit
}

type edit struct {
	from, to token.Pos
	text     string
}

func (f *file) plan() {
	qualifier, imported := f.timersName()
	for _, decl := range f.syntax.Decls {
		decl, ok := decl.(*ast.GenDecl)
		if !ok || decl.Tok != token.IMPORT {
			continue
		}
		for _, spec := range decl.Specs {
			spec := spec.(*ast.ImportSpec)
			if pathOf(spec) != "time" {
				continue
			}
			before := len(f.edits)
			stillUsed := f.replaceUses(nameOf(spec, "time"), qualifier)
			if len(f.edits) == before {
				continue
			}
			if !imported {
				f.addImport(decl, qualifier)
				imported = true
			}
			if !stillUsed {
				f.removeImport(decl, spec)
			}
		}
	}
}

// replaceUses redirects the moved names of the package imported as name, and reports whether the
// file uses any other.
func (f *file) replaceUses(name, qualifier string) (stillUsed bool) {
	// An identifier that the file does not declare in any enclosing scope comes from an import,
	// or from another file.
	foreign := map[*ast.Ident]bool{}
	for _, ident := range f.syntax.Unresolved {
		foreign[ident] = true
	}
	use := func(member *ast.Ident, from token.Pos) {
		if slices.Contains(moved, member.Name) {
			f.edits = append(f.edits, edit{from, member.Pos(), qualifier + "."})
		} else {
			stillUsed = true
		}
	}
	ast.Inspect(f.syntax, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			if x, ok := n.X.(*ast.Ident); ok && x.Name == name && foreign[x] {
				use(n.Sel, x.Pos())
			}
		case *ast.Ident:
			if name == "." && foreign[n] && n.IsExported() && !f.declared[n.Name] {
				use(n, n.Pos())
			}
		}
		return true
	})
	return stillUsed
}

// timersName returns a name for package timers that nothing in the file hides or clashes with.
func (f *file) timersName() (name string, imported bool) {
	taken := maps.Clone(f.declared)
	ast.Inspect(f.syntax, func(n ast.Node) bool {
		if ident, ok := n.(*ast.Ident); ok && ident.Obj != nil {
			taken[ident.Name] = true
		}
		return true
	})
	for _, spec := range f.syntax.Imports {
		name := nameOf(spec, path.Base(pathOf(spec)))
		if pathOf(spec) == timersPath && !taken[name] && name != "_" && name != "." {
			return name, true
		}
		taken[name] = true
	}
	name = "timers"
	for i := 1; taken[name]; i++ {
		if name = "looptimers"; i > 1 {
			name += strconv.Itoa(i)
		}
	}
	return name, false
}

func (f *file) addImport(decl *ast.GenDecl, name string) {
	spec := strconv.Quote(timersPath)
	if name != "timers" {
		spec = name + " " + spec
	}
	if decl.Rparen.IsValid() {
		f.edits = append(f.edits, edit{decl.Rparen, decl.Rparen, "\n" + spec + "\n"})
	} else {
		f.edits = append(f.edits, edit{decl.Pos(), decl.Pos(), "import " + spec + "\n"})
	}
}

var terminator = regexp.MustCompile(`^[ \t]*;?\r?\n?`)

func (f *file) removeImport(decl *ast.GenDecl, spec *ast.ImportSpec) {
	from, to := spec.Pos(), spec.End()
	if !decl.Rparen.IsValid() {
		from = decl.Pos()
	}
	to += token.Pos(len(terminator.Find(f.source[to-1:])))
	f.edits = append(f.edits, edit{from, to, ""})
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

func pathOf(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return unquoted
}

func nameOf(spec *ast.ImportSpec, fallback string) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	return fallback
}
