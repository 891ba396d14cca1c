package dashboard

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A request has a query whose parameters have been checked.
type request struct {
	*http.Request
	query url.Values
	now   time.Time
}

// parseRequest refuses a parameter that is not among those known, since a misspelled filter would
// otherwise show the wrong jobs.
func parseRequest(r *http.Request, known []string) (request, error) {
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if _, err := url.ParseQuery(pair); err != nil {
			name, _, _ := strings.Cut(pair, "=")
			return request{}, badParameter(name, "%v", err)
		}
	}
	query := r.URL.Query()
	known = slices.Concat(known, []string{"format"})
	for name, values := range query {
		if !slices.Contains(known, name) {
			return request{}, badParameter(name, "this page takes only %s", strings.Join(known, ", "))
		}
		if len(values) > 1 {
			return request{}, badParameter(name, "it is given more than once")
		}
	}
	_, err := choice(query, "format", []string{"html", "json"})
	return request{r, query, time.Now()}, err
}

// choice returns a parameter that is empty or one of those allowed, in any letter case.
func choice[T ~string](values url.Values, name string, allowed []T) (T, error) {
	chosen := T(strings.ToLower(strings.TrimSpace(values.Get(name))))
	if chosen != "" && !slices.Contains(allowed, chosen) {
		return "", badParameter(name, "want one of %v", allowed)
	}
	return chosen, nil
}

func (r request) required(name string) (string, error) {
	if r.query.Get(name) == "" {
		return "", badParameter(name, "it is missing")
	}
	return r.query.Get(name), nil
}

func wantsJSON(r *http.Request) bool {
	if format, _ := choice(r.URL.Query(), "format", []string{"html", "json"}); format != "" {
		return format == "json"
	}
	return strings.Contains(r.Header.Get("Accept"), "application/json")
}

// link returns a relative address. The pairs are names and values, and empty values are left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
