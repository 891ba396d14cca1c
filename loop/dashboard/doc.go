// Package dashboard serves web pages and Prometheus metrics about a loop, its jobs, and durable jobs.
//
//	mux.Handle("/timers/", http.StripPrefix("/timers", dashboard.New(l, dashboard.WithDurable(s))))
//
// The handler has no login. Like net/http/pprof, it belongs behind your own, or on a private port.
// It changes nothing without [WithActions], and shows no payload without [WithPayloads].
//
// These are its paths. Add format=json to a query, or send Accept: application/json, to get JSON.
//
//	GET  /                                       what is wrong, the loop, and each handler's backlog
//	GET  /jobs?prefix=&state=&cursor=            jobs in memory
//	GET  /job?name=                              one of them; a job with no name has id= instead
//	GET  /durable?handler=&prefix=&state=&cursor=   durable jobs
//	GET  /durable-job?name=                      one of them, with its history
//	GET  /metrics                                the Prometheus text format
//	POST /job?name=                              action=pause, resume or run
//	POST /durable-job?name=                      the same, or action=cancel, or action=rerun&scheduled=TIME
//	POST /limit?handler=                         limit=N; 0 pauses the handler, and an empty value lifts its limit
//
// TIME is in RFC 3339 format, as the job's history gives it.
package dashboard
