package main

import (
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// selection is what the patterns on the command line stand for.
type selection struct {
	dirs    []string // of packages
	modules []module // that hold them
	nested  []string // directories that match, but belong to other modules
}

// findPackages walks the directories itself, because "go list" leaves out a package whose files
// are all for another system or behind a build tag.
func findPackages(patterns []string) (found selection, err error) {
	modules, err := currentModules()
	if err != nil {
		return selection{}, err
	}
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	for _, pattern := range patterns {
		if err := found.add(pattern, modules); err != nil {
			return selection{}, err
		}
	}
	slices.Sort(found.dirs)
	found.dirs = slices.Compact(found.dirs)
	return found, nil
}

func (s *selection) add(pattern string, modules []module) error {
	switch {
	case strings.HasPrefix(pattern, "-"):
		return fmt.Errorf("put %s before the packages", pattern)
	case strings.HasSuffix(pattern, ".go") && !isDir(pattern):
		return fmt.Errorf("%s is a file: name packages, such as ./... or ./server", pattern)
	}
	dirPattern, err := asDirectories(pattern, modules)
	if err != nil {
		return err
	}
	dirs, err := s.expand(dirPattern, modules)
	if err != nil {
		return err
	}
	if len(dirs) == 0 {
		return fmt.Errorf("%s matches no Go files", pattern)
	}
	for _, dir := range dirs {
		m, ok := moduleOf(dir, modules)
		switch {
		case !ok:
			return fmt.Errorf("%s is not in the current module", pattern)
		case m.Path == libraryPath:
			return fmt.Errorf("%s is part of tickloop: run this in your own module", pattern)
		}
		s.dirs, s.modules = append(s.dirs, dir), append(s.modules, m)
	}
	return nil
}

// asDirectories turns a pattern of import paths or relative paths into one of absolute paths.
func asDirectories(pattern string, modules []module) (string, error) {
	if filepath.IsAbs(pattern) {
		return filepath.Clean(pattern), nil
	}
	if build.IsLocalImport(filepath.ToSlash(pattern)) {
		wd, err := os.Getwd() // on Windows, filepath.Abs would drop the dots at the end of ./...
		return filepath.Join(wd, pattern), err
	}
	var longest module
	for _, m := range modules {
		if strings.HasPrefix(pattern+"/", m.Path+"/") && len(m.Path) > len(longest.Path) {
			longest = m
		}
	}
	if longest.Path == "" {
		return "", fmt.Errorf("%s is not in the current module; for a directory, write ./%[1]s", pattern)
	}
	return filepath.Join(longest.Dir, strings.TrimPrefix(pattern, longest.Path)), nil
}

// expand returns the directories with Go files that match the pattern. As in the go command, "..."
// matches any text, and x/... matches x too.
func (s *selection) expand(pattern string, modules []module) (dirs []string, err error) {
	root := pattern
	if prefix, _, wild := strings.Cut(pattern, "..."); wild {
		root = filepath.Dir(prefix)
	}
	if !isDir(root) {
		return nil, fmt.Errorf("%s is not a directory", root)
	}
	expression := regexp.QuoteMeta(filepath.ToSlash(pattern))
	if start, ok := strings.CutSuffix(expression, `/\.\.\.`); ok {
		expression = start + `(/.*)?`
	}
	matcher := regexp.MustCompile("^" + strings.ReplaceAll(expression, `\.\.\.`, ".*") + "$")

	// DirFS follows a root that is a symbolic link, as the working directory may be.
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		dir := filepath.Join(root, name)
		matches := matcher.MatchString(filepath.ToSlash(dir))
		if dir != root {
			m, ours := moduleOf(dir, modules)
			if root == pattern || isHidden(entry.Name()) || entry.Name() == "testdata" || entry.Name() == "vendor" || ours && m.ignores(dir) {
				return fs.SkipDir
			}
			if !ours && exists(filepath.Join(dir, "go.mod")) {
				if matches {
					s.nested = append(s.nested, relative(dir))
				}
				return fs.SkipDir
			}
		}
		files, err := goFiles(dir)
		if matches && len(files) > 0 {
			dirs = append(dirs, dir)
		}
		return err
	})
	return dirs, err
}

func goFiles(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && filepath.Ext(entry.Name()) == ".go" && !isHidden(entry.Name()) {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names, err
}

func readSources(dir string) (map[string][]byte, error) {
	names, err := goFiles(dir)
	if err != nil {
		return nil, err
	}
	sources := map[string][]byte{}
	for _, name := range names {
		sources[name], err = os.ReadFile(name)
		if err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// isHidden reports whether the go command passes over a file or directory of this name.
func isHidden(name string) bool { return name[0] == '.' || name[0] == '_' }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
