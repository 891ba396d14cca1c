package loop_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/trigger"
)

// saveCheckpoint replaces the file in one step, so that a kill leaves the old time or the new.
func saveCheckpoint(path string, checkpoint time.Time) error {
	f, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = f.WriteString(checkpoint.Format(time.RFC3339Nano))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// loadCheckpoint returns the zero time on the first start.
func loadCheckpoint(path string) (time.Time, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, string(text))
}

// runRestartableJob runs f on schedule t, from the checkpoint at path, until t has no time left.
func runRestartableJob(path string, t trigger.Trigger, f loop.JobFunc) error {
	since, err := loadCheckpoint(path)
	if err != nil {
		return err
	}
	l, err := loop.New()
	if err != nil {
		return err
	}
	defer l.Close()

	var saving sync.Mutex // so that an older checkpoint never replaces a newer one
	save := func(job *loop.Job) {
		saving.Lock()
		defer saving.Unlock()
		if err := saveCheckpoint(path, job.Checkpoint()); err != nil {
			log.Println("saving the checkpoint:", err)
		}
	}
	job, err := l.Schedule(t, f, loop.Since(since), loop.AfterRun(func(e loop.JobEvent) { save(e.Job) }))
	if err != nil {
		return err
	}
	save(job) // the first run may be missed or cut off too; likewise after Resume and Reschedule
	<-job.Done()
	return nil
}

// A job outlives a restart if its Checkpoint is stored, and passed to Since.
func ExampleSince() {
	dir, err := os.MkdirTemp("", "jobs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	due := time.Now().Add(50 * time.Millisecond)
	for start := 1; start <= 2; start++ {
		err := runRestartableJob(filepath.Join(dir, "reminder"), trigger.At(due), func(context.Context) error {
			fmt.Println("start", start, "sends the reminder")
			return nil
		})
		if errors.Is(err, loop.ErrFinished) {
			fmt.Println("start", start, "has nothing left to do")
		} else if err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// start 1 sends the reminder
	// start 2 has nothing left to do
}
