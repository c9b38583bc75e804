package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// InProcess returns a worker that serves requests from a handler until life ends. kill must end it.
func InProcess(life context.Context, kill func(), handler http.Handler) Worker {
	return inProcess{life, kill, handler}
}

type inProcess struct {
	life    context.Context
	kill    func()
	handler http.Handler
}

func (w inProcess) Kill()                 { w.kill() }
func (w inProcess) Dead() <-chan struct{} { return w.life.Done() }

func (w inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	w.handler.ServeHTTP(recorder, r.WithContext(w.life))
	if w.life.Err() != nil {
		return nil, errors.New("the handler has died")
	}
	return recorder.Result(), nil
}

type process struct {
	address   string
	transport *http.Transport
	kill      func()
	dead      chan struct{}
}

// StartProcess starts an app's executable with that environment and no other, and waits until it answers.
func StartProcess(ctx context.Context, dir string, m Manifest, env []string, output io.Writer) (Worker, error) {
	number, err := FreePort()
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(number)
	life, kill := context.WithCancel(ctx) // which sends SIGKILL, as the real host does
	p := &process{address: "127.0.0.1:" + port, transport: &http.Transport{}, kill: kill, dead: make(chan struct{})}
	cmd := exec.CommandContext(life, filepath.Join(dir, m.Executable))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.Env = append([]string{"FUNCTIONS_CUSTOMHANDLER_PORT=" + port, "FUNCTIONS_APP_ROOT_PATH=" + dir}, env...)
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // it only ever ends by being killed
		p.transport.CloseIdleConnections()
		close(p.dead)
	}()

	ping := httptest.NewRequestWithContext(life, http.MethodGet, "http://127.0.0.1/", nil)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline) && life.Err() == nil; time.Sleep(25 * time.Millisecond) {
		if response, err := p.RoundTrip(ping); err == nil {
			return p, response.Body.Close()
		}
	}
	kill()
	<-p.dead
	return nil, fmt.Errorf("%s did not answer within 30 s", m.Executable)
}

func (p *process) Dead() <-chan struct{} { return p.dead }

func (p *process) Kill() {
	p.kill()
	<-p.dead
}

func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.RequestURI, r.URL.Host = "", p.address
	return p.transport.RoundTrip(r)
}

// FreePort returns a loopback port that nothing listened on a moment ago.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
