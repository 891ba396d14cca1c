package suite

import "github.com/tickloop/tickloop/bench/internal/report"

// Headlines are the lines that the manual opens with.
var Headlines = []report.Headline{
	{Row: "1", Label: "CPU per step", What: "Start and stop a timeout, with a million pending", Peer: "`time.AfterFunc`"},
	{Row: "6", Label: "CPU per step", What: "Put off an idle timeout with `Touch`", Peer: "`Timer.Reset`"},
	{Row: "7", Label: "live heap", What: "Memory per pending timer", Peer: "`time.AfterFunc`"},
	{Row: "8", Label: "until all have run", What: "Run a million timers that are due together", Peer: "`time.AfterFunc`"},
	{Row: "9", Label: "500k scattered: CPU per fire", What: "CPU per firing, at 250,000 a second", Peer: "`time.AfterFunc`"},
	{Row: "10", Label: "idle: p50", What: "Median lateness, idle process", Peer: "`time.AfterFunc`"},
	{Row: "12", Label: "saturated-tcp: p50", What: "Median lateness, saturated TCP server", Peer: "`time.AfterFunc`"},
	{Row: "26", Label: "latency: p99.9", What: "A server's p99.9 latency while 500,000 sessions expire", Peer: "a map and `time.AfterFunc`"},
	{Row: "27", Label: "one flow: lateness p50", What: "Median lateness of UDP packets 200 µs apart", Peer: "`time.Timer`"},
	{Row: "28", Label: "gap error: p50", What: "Pacing error of vegeta, moved to package `timers`", Peer: "vegeta unchanged"},
	{Row: "29", Label: "runs, 100k due together", What: "Durable runs on one PostgreSQL", Peer: "River"},
	{Row: "14", Label: "geometric mean", What: "Find a cron schedule's next time", Peer: "robfig/cron"},
}
