package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// A page is the content of a response. Its exported fields are its JSON, and the data of its template.
type page interface {
	heading() heading
}

// heading says how a page is shown.
type heading struct {
	Template, Title string
	Tab             string // the entry of the navigation bar that is marked
}

// frame is the data of the template around every page.
type frame struct {
	heading
	Page       page
	Root       string // the way up to the dashboard's own folder
	Now        time.Time
	Notice     *notice
	HasDurable bool
	ReadOnly   bool
}

func (d *dashboard) render(w http.ResponseWriter, r *http.Request, status int, p page) {
	var body bytes.Buffer
	var err error
	if wantsJSON(r) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(&body)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(p)
	} else {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		depth := strings.Count(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
		err = d.templates.ExecuteTemplate(&body, p.heading().Template, frame{
			heading: p.heading(), Page: p, Root: "./" + strings.Repeat("../", depth), Now: time.Now(),
			Notice: takeNotice(w, r), HasDurable: d.scheduler != nil, ReadOnly: !d.actions,
		})
	}
	if err != nil {
		http.Error(w, "dashboard: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // it fails only if the visitor has left
}

// A refusal is an error that is shown as a page.
type refusal struct {
	Status  int    `json:"status"`
	Message string `json:"error"`
}

func (r *refusal) Error() string { return r.Message }

func (r *refusal) heading() heading {
	return heading{Template: "refusal.html", Title: http.StatusText(r.Status)}
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func badParameter(name, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "The parameter %s is wrong: %s.", quote(name), fmt.Sprintf(format, args...))
}

// explain turns an error into a refusal. One that is not a refusal already comes from the scheduler.
func explain(err error) *refusal {
	var refused *refusal
	switch {
	case errors.As(err, &refused):
		return refused
	case errors.Is(err, loop.ErrClosed):
		return refuse(http.StatusServiceUnavailable, "The scheduler of durable jobs is closed in this process.")
	}
	return refuse(http.StatusServiceUnavailable, "The database cannot be reached: %v", err)
}

func (d *dashboard) fail(w http.ResponseWriter, r *http.Request, err error) {
	refused := explain(err)
	d.render(w, r, refused.Status, refused)
}
