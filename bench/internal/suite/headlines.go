package suite

import "github.com/tickloop/tickloop/bench/internal/report"

// Headlines are the lines that the manual opens with.
var Headlines = []report.Headline{
	{Row: "start-stop", Label: "CPU per step", What: "Start and stop a timeout, with a million pending", Peer: "`time.AfterFunc`"},
	{Row: "touch", Label: "CPU per step", What: "Put off an idle timeout with `Touch`", Peer: "`Timer.Reset`"},
	{Row: "memory", Label: "live heap", What: "Memory per pending timer", Peer: "`time.AfterFunc`"},
	{Row: "burst", Label: "until all have run", What: "Run a million timers that are due together", Peer: "`time.AfterFunc`"},
	{Row: "firing", Label: "500k scattered: CPU per fire", What: "CPU per firing, at 250,000 a second", Peer: "`time.AfterFunc`"},
	{Row: "lateness", Label: "idle: p50", What: "Median lateness, idle process", Peer: "`time.AfterFunc`"},
	{Row: "lateness-busy", Label: "saturated-tcp: p50", What: "Median lateness, saturated TCP server", Peer: "`time.AfterFunc`"},
	{Row: "session-server", Label: "latency: p99.9", What: "A server's p99.9 latency while 500,000 sessions expire", Peer: "a map and `time.AfterFunc`"},
	{Row: "pacer", Label: "one flow: lateness p50", What: "Median lateness of UDP packets 200 µs apart", Peer: "`time.Timer`"},
	{Row: "vegeta", Label: "gap error: p50", What: "Pacing error of vegeta, moved to package `timers`", Peer: "vegeta unchanged"},
	{Row: "durable", Label: "runs, 100k due together", What: "Durable runs on one PostgreSQL", Peer: "River"},
	{Row: "cron", Label: "geometric mean", What: "Find a cron schedule's next time", Peer: "robfig/cron"},
}
