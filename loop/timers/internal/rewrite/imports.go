package rewrite

import (
	"go/ast"
	"go/token"
	"maps"
	"path"
	"regexp"
	"strconv"
)

// updateImports imports package timers under this name unless the file does already, and removes
// each import of package time that is no longer used.
func (f *file) updateImports(name string, imported bool, stillUsed map[*ast.ImportSpec]bool) {
	for _, decl := range f.syntax.Decls {
		decl, ok := decl.(*ast.GenDecl)
		if !ok || decl.Tok != token.IMPORT {
			continue
		}
		for _, spec := range decl.Specs {
			spec := spec.(*ast.ImportSpec)
			if pathOf(spec) != "time" || nameOf(spec) == "_" {
				continue
			}
			if !imported {
				f.addImport(decl, name)
				imported = true
			}
			if !stillUsed[spec] {
				f.removeImport(decl, spec)
			}
		}
	}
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
		name := nameOf(spec)
		if pathOf(spec) == TimersPath && !taken[name] && name != "_" && name != "." {
			return name, true
		}
		taken[name] = true
	}
	if !taken["timers"] {
		return "timers", false
	}
	name = "looptimers"
	for i := 2; taken[name]; i++ {
		name = "looptimers" + strconv.Itoa(i)
	}
	return name, false
}

func (f *file) addImport(decl *ast.GenDecl, name string) {
	spec := strconv.Quote(TimersPath)
	if name != "timers" {
		spec = name + " " + spec
	}
	if decl.Rparen.IsValid() {
		f.edits = append(f.edits, edit{decl.Rparen, decl.Rparen, "\n" + spec + "\n"})
	} else {
		f.edits = append(f.edits, edit{decl.Pos(), decl.Pos(), "import " + spec + "\n"})
	}
}

// terminator matches what ends an import: a semicolon or the end of the line.
var terminator = regexp.MustCompile(`^[ \t]*;?\r?\n?`)

func (f *file) removeImport(decl *ast.GenDecl, spec *ast.ImportSpec) {
	from, to := spec.Pos(), spec.End()
	if !decl.Rparen.IsValid() {
		from = decl.Pos()
	}
	to += token.Pos(len(terminator.Find(f.source[to-1:])))
	f.edits = append(f.edits, edit{from, to, ""})
}

func pathOf(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return unquoted
}

// nameOf assumes that a package is named after its directory, as those that matter here are.
func nameOf(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	return path.Base(pathOf(spec))
}
