// Package robfig compares package trigger with robfig/cron, which Kubernetes
// uses to read the schedule of a CronJob.
package robfig
