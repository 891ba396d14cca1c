package rewrite

import (
	"go/ast"
	"slices"
)

// carriers are the top-level names of a package that stand for a timer or ticker which the rewrite
// changed: the alias in "type timer = time.Timer", say, or a function that returns one. An exported
// struct or interface is left out. Its own members are reported, and not each use of it.
type carriers map[string]bool

// A declaration is a name with the syntax that decides its type.
type declaration struct {
	kind     string // func, method, type or var
	name     *ast.Ident
	receiver string
	typ      ast.Expr // or, for a variable that is declared without one, its value
}

func findCarriers(files []*file) carriers {
	c := carriers{}
	for grown := true; grown; {
		grown = false
		for _, f := range files {
			for _, d := range f.declarations() {
				if d.kind == "method" || d.name.IsExported() && membersOf(d.typ) != nil {
					continue
				}
				if !c[d.name.Name] && c.find(f, d.typ) != nil {
					c[d.name.Name], grown = true, true
				}
			}
		}
	}
	return c
}

// find returns the identifier through which other packages see a changed timer or ticker in the
// type of expr, or nil. expr is a type or a value.
func (c carriers) find(f *file, expr ast.Expr) (found *ast.Ident) {
	var visit func(ast.Node) bool
	descend := func(into ast.Expr) bool {
		if into != nil {
			ast.Inspect(into, visit)
		}
		return false
	}
	visit = func(node ast.Node) bool {
		if found != nil {
			return false
		}
		if ref := f.refs[node]; ref.changesType() {
			found = ref.member
			return false
		}
		switch node := node.(type) {
		case *ast.Ident:
			if c[node.Name] {
				found = node
			}
		case *ast.StructType:
			for _, field := range visibleFields(node.Fields) {
				descend(field.Type)
			}
			return false
		case *ast.InterfaceType:
			for _, method := range visibleFields(node.Methods) {
				descend(method.Type)
			}
			return false
		case *ast.Field:
			return descend(node.Type)
		case *ast.FuncLit:
			return descend(node.Type)
		case *ast.CompositeLit:
			return descend(node.Type)
		case *ast.CallExpr:
			if name, ok := node.Fun.(*ast.Ident); ok && len(node.Args) > 0 && (name.Name == "new" || name.Name == "make") {
				return descend(node.Args[0])
			}
			return descend(node.Fun)
		case *ast.SelectorExpr: // a member of another package, or a field such as a timer's C
			return false
		}
		return true
	}
	descend(expr)
	return found
}

// visibleFields returns those that are exported or embedded.
func visibleFields(list *ast.FieldList) []*ast.Field {
	return slices.DeleteFunc(slices.Clone(list.List), func(field *ast.Field) bool {
		return len(field.Names) > 0 && !slices.ContainsFunc(field.Names, (*ast.Ident).IsExported)
	})
}

// noteExports notes each exported name whose type changed. A method counts even if its receiver is
// not exported, since it may no longer satisfy another package's interface.
func (f *file) noteExports(carriers carriers) {
	if f.isTest() {
		return
	}
	for _, d := range f.declarations() {
		if !d.name.IsExported() {
			continue
		}
		members := membersOf(d.typ)
		if members == nil {
			if carriers.find(f, d.typ) != nil {
				f.note(Export, d.name, d.kind+" "+d.receiver+d.name.Name)
			}
			continue
		}
		for _, member := range visibleFields(members) {
			cause := carriers.find(f, member.Type)
			if cause == nil {
				continue
			}
			if len(member.Names) == 0 {
				f.note(Export, cause, d.name.Name+"."+cause.Name)
			}
			for _, name := range member.Names {
				if name.IsExported() {
					f.note(Export, name, d.name.Name+"."+name.Name)
				}
			}
		}
	}
}

// membersOf returns the fields of a struct type or the methods of an interface type, or else nil.
func membersOf(typ ast.Expr) *ast.FieldList {
	switch typ := typ.(type) {
	case *ast.StructType:
		return typ.Fields
	case *ast.InterfaceType:
		return typ.Methods
	default:
		return nil
	}
}

// declarations returns the file's top-level functions, methods, types and variables.
func (f *file) declarations() (found []declaration) {
	for _, decl := range f.syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			d := declaration{kind: "func", name: decl.Name, typ: decl.Type}
			if decl.Recv.NumFields() > 0 {
				d.kind, d.receiver = "method", firstIdentifier(decl.Recv.List[0].Type)+"."
			}
			found = append(found, d)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				found = append(found, declarationsIn(spec)...)
			}
		}
	}
	return slices.DeleteFunc(found, func(d declaration) bool { return d.name.Name == "_" })
}

func declarationsIn(spec ast.Spec) (found []declaration) {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		return []declaration{{kind: "type", name: spec.Name, typ: spec.Type}}
	case *ast.ValueSpec:
		for i, name := range spec.Names {
			typ := spec.Type
			if typ == nil && len(spec.Values) > 0 {
				typ = spec.Values[min(i, len(spec.Values)-1)] // one call may give all the values
			}
			found = append(found, declaration{kind: "var", name: name, typ: typ})
		}
	}
	return found
}

// firstIdentifier returns T for a receiver such as *T[K].
func firstIdentifier(expr ast.Expr) string {
	for node := range ast.Preorder(expr) {
		if ident, ok := node.(*ast.Ident); ok {
			return ident.Name
		}
	}
	return ""
}
