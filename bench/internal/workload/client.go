package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// ClientVariable is an environment variable that makes the program the other end of a whole-program
// workload, so that it shares no scheduler or heap with what is measured. It holds a clientOrder.
const ClientVariable = "TICKLOOP_BENCH_CLIENT"

// A clientOrder has one field set.
type clientOrder struct {
	Requests *requestLoad `json:",omitempty"`
	Receive  bool         `json:",omitempty"`
}

// RunClient carries out an order, and writes its results to out as JSON values.
// Requests end by themselves, and receiving ends when in does.
func RunClient(encoded string, in io.Reader, out io.Writer) error {
	var order clientOrder
	if err := json.Unmarshal([]byte(encoded), &order); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, in)
		close(ended)
	}()
	if order.Requests != nil {
		return order.Requests.send(json.NewEncoder(out))
	}
	return receivePackets(ended, json.NewEncoder(out))
}

// A client is the measured process's view of one running [RunClient].
type client struct {
	cmd     *exec.Cmd
	in      io.Closer
	results *json.Decoder
}

func startClient(order clientOrder) (*client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), ClientVariable+"="+string(encoded)), os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &client{cmd, in, json.NewDecoder(out)}, cmd.Start()
}

// finish tells the client to end, and reads its last result.
func (c *client) finish(result any) error {
	c.in.Close()
	if err := errors.Join(c.results.Decode(result), c.cmd.Wait()); err != nil {
		return fmt.Errorf("the client: %w", err)
	}
	return nil
}
