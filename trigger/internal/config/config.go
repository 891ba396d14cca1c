// Package config fills a struct from a table in a JSON, YAML or TOML file, and
// refuses the keys that the struct lacks. The decoders of those formats skip
// such keys by default.
package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Table lists the keys of a struct.
type Table struct {
	Type string // the struct's name, for errors
	Keys []Key
}

// A Key points to the field that takes its value. One of Text and List is set.
type Key struct {
	Name string
	Text *string
	List *[]string
}

// ReadJSON fills the fields from a JSON object.
func (t Table) ReadJSON(data []byte) error {
	var table any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&table); err != nil {
		return fmt.Errorf("%s: %w", t.Type, err)
	}
	return t.Read(table)
}

// ReadYAML fills the fields from a YAML mapping, given the function that the decoder passes to UnmarshalYAML.
func (t Table) ReadYAML(decode func(any) error) error {
	var mapping map[string]yamlValue
	if err := decode(&mapping); err != nil {
		return fmt.Errorf("%s: want keys with values, among %s: %w", t.Type, t.names(), err)
	}
	table := map[string]any{}
	for name, v := range mapping {
		table[name] = v.value
	}
	return t.Read(table)
}

// A yamlValue keeps a scalar as it was written. Decoded as any, 010 would
// become the number 8, and 2030-12-25 a time.
type yamlValue struct{ value any }

func (v *yamlValue) UnmarshalYAML(decode func(any) error) error {
	var text string
	if decode(&text) == nil {
		v.value = text
		return nil
	}
	var items []yamlValue
	if decode(&items) != nil {
		return decode(&v.value)
	}
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item.value
	}
	v.value = list
	return nil
}

// Read fills the fields from a decoded table, which is a map[string]any or nil.
// It leaves a field as it is if the table has no value for it.
func (t Table) Read(table any) error {
	values, ok := table.(map[string]any)
	if !ok && table != nil {
		return fmt.Errorf("%s: want keys with values, among %s", t.Type, t.names())
	}
	spelt := map[string]string{} // how the table spelt each key so far
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(t.Keys, func(k Key) bool { return simplified(k.Name) == simplified(name) })
		if i < 0 {
			return fmt.Errorf("%s: unknown key %.100q; want one of %s. If your struct embeds a %[1]s, give that field a name", t.Type, name, t.names())
		}
		key := t.Keys[i]
		if other, twice := spelt[key.Name]; twice {
			return fmt.Errorf("%s: the keys %.100q and %.100q both mean %s; want one", t.Type, other, name, key.Name)
		}
		spelt[key.Name] = name
		if err := key.set(values[name]); err != nil {
			return fmt.Errorf("%s: key %.100q: %w", t.Type, name, err)
		}
	}
	return nil
}

func (t Table) names() string {
	var names []string
	for _, k := range t.Keys {
		names = append(names, k.Name)
	}
	return strings.Join(names, ", ")
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// simplified is the same for day_of_week, dayOfWeek and Day-Of-Week.
func simplified(name string) string { return strings.ToLower(withoutSeparators.Replace(name)) }

func (k Key) set(value any) (err error) {
	switch {
	case value == nil && k.List != nil:
		*k.List = nil
	case value == nil:
	case k.List != nil:
		*k.List, err = asList(value)
	default:
		*k.Text, err = asText(value)
	}
	return err
}

func asText(value any) (string, error) {
	switch value.(type) {
	case string, json.Number, int64:
		return fmt.Sprint(value), nil
	}
	return "", errors.New(`want text in quotes, such as "09:00" or "mon,fri"`)
}

var errNoList = errors.New(`want a list of texts in quotes, such as ["2030-12-25"]`)

func asList(value any) ([]string, error) {
	items, ok := value.([]any)
	if !ok {
		return nil, errNoList
	}
	list := make([]string, len(items))
	for i, item := range items {
		list[i], ok = item.(string)
		if !ok {
			return nil, errNoList
		}
	}
	return list, nil
}
