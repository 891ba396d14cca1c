// Package configfiles tests the config types of package trigger with real YAML
// and TOML libraries, which the library's own module does not import.
package configfiles
