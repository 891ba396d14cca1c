package dashboard

import (
	"context"
	"embed"
	"html/template"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

const (
	// requestTimeout lets a page say that the database is down, where it would otherwise hang.
	requestTimeout = 3 * time.Second
	pageSize       = 25

	contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

//go:embed assets templates
var files embed.FS

// Option configures the handler that [New] returns.
type Option func(*dashboard)

// WithDurable adds the jobs of s, those of all its replicas included.
func WithDurable(s *durable.Scheduler) Option { return func(d *dashboard) { d.scheduler = s } }

// WithActions lets visitors pause, resume, run and rerun jobs, cancel runs, and limit handlers.
// Without it the dashboard is read only.
func WithActions() Option { return func(d *dashboard) { d.actions = true } }

// WithPayloads shows the payloads of durable jobs. Without it only their size is shown.
func WithPayloads() Option { return func(d *dashboard) { d.payloads = true } }

type dashboard struct {
	loop              *loop.Loop
	scheduler         *durable.Scheduler // nil without WithDurable
	actions, payloads bool

	templates *template.Template
	origins   *http.CrossOriginProtection
	// scanning is held while the jobs in memory are read, so that many visitors take one processor in all.
	scanning chan struct{}
}

// New returns the dashboard of l. Mount it under any prefix with [http.StripPrefix]. It works only
// while it serves a request, and needs no closing. New panics if l is nil.
func New(l *loop.Loop, opts ...Option) http.Handler {
	if l == nil {
		panic("dashboard: New with a nil Loop")
	}
	d := &dashboard{
		loop:      l,
		templates: template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "templates/*.html")),
		origins:   http.NewCrossOriginProtection(),
		scanning:  make(chan struct{}, 1),
	}
	for _, opt := range opts {
		opt(d)
	}
	return d
}

// A route says what one path does. A nil function means that the method is not allowed.
type route struct {
	parameters []string
	get        func(*dashboard, request) (page, error)
	post       func(*dashboard, request) (action, error)
	// needsDurable is set if the path exists only with WithDurable.
	needsDurable bool
}

// Every path has one segment, and names go in the query. So links can be relative, which makes
// them right under any prefix, and a name may hold any bytes.
var routes = map[string]route{
	"":            {get: (*dashboard).overview},
	"jobs":        {parameters: []string{"prefix", "state", "cursor"}, get: (*dashboard).memoryJobs},
	"job":         {parameters: []string{"name", "id"}, get: (*dashboard).memoryJob, post: (*dashboard).memoryJobAction},
	"durable":     {parameters: []string{"handler", "prefix", "state", "cursor"}, get: (*dashboard).durableJobs, needsDurable: true},
	"durable-job": {parameters: []string{"name"}, get: (*dashboard).durableJob, post: (*dashboard).durableJobAction, needsDurable: true},
	"limit":       {parameters: []string{"handler"}, post: (*dashboard).limitAction, needsDurable: true},
}

func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	if err := d.serve(w, r); err != nil {
		d.fail(w, r, err)
	}
}

func (d *dashboard) serve(w http.ResponseWriter, r *http.Request) error {
	name := strings.TrimPrefix(r.URL.Path, "/")
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	fullPath, _, _ := strings.Cut(r.RequestURI, "?")
	switch {
	case reading && r.URL.Path == "" && fullPath != "" && !strings.HasSuffix(fullPath, "/"):
		// Relative links need the slash after the prefix.
		redirect(w, "./"+path.Base(fullPath)+"/"+r.RequestURI[len(fullPath):])
		return nil
	case reading && (name == "style.css" || name == "refresh.js" || name == "icon.svg"):
		http.ServeFileFS(w, r, files, "assets/"+name)
		return nil
	case reading && name == "metrics":
		return d.serveMetrics(w, r)
	}

	to, found := routes[name]
	if !found {
		return refuse(http.StatusNotFound, "There is no page at this address.")
	}
	if to.needsDurable && d.scheduler == nil {
		return refuse(http.StatusNotFound, "This dashboard has no durable jobs. The option WithDurable adds them.")
	}
	req, err := parseRequest(r, to.parameters)
	switch {
	case err != nil:
		return err
	case reading && to.get != nil:
		p, err := to.get(d, req)
		if err != nil {
			return err
		}
		d.render(w, r, http.StatusOK, p)
		return nil
	case r.Method == http.MethodPost && to.post != nil:
		return d.act(w, req, to.post)
	}
	if to.get != nil {
		w.Header().Add("Allow", "GET, HEAD")
	}
	if to.post != nil {
		w.Header().Add("Allow", "POST")
	}
	return refuse(http.StatusMethodNotAllowed, "This address does not take %s requests.", r.Method)
}

// redirect leaves the location relative. http.Redirect would resolve it against the path without its prefix.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
}

func (d *dashboard) loopClosed() bool {
	select {
	case <-d.loop.Done():
		return true
	default:
		return false
	}
}
