package report

import (
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
)

// Status is the reply to GET /v1/status.
type Status struct {
	drain.Status
	Ready bool `json:"ready"`
	// Unhealthy says why an app that is running is not ready.
	Unhealthy string `json:"unhealthy,omitempty"`
	// DrainReason is what `drain --reason` said, until the server next runs.
	DrainReason string `json:"drain_reason,omitempty"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	PID         int    `json:"pid"`
	// AppPID is 0 while there is no app.
	AppPID int `json:"app_pid"`
	// Apps has the live one first, and another during a deploy. A locator has none.
	Apps []App `json:"apps,omitempty"`
	// Crashes is nil unless the app has exited by itself and been restarted.
	Crashes *Crashes `json:"crashes,omitempty"`
	Active  Active   `json:"active"`
	// Java is what the agent sees, if there is one.
	Java *jvm.Status `json:"java,omitempty"`
	// LeaseLeft is how long the app may live if no renewal comes. A single
	// server has none, unless it has a standby file.
	LeaseLeft *wire.Duration `json:"lease_left,omitempty"`
	// ClusterVersion says which commands and formats a cluster's members use.
	ClusterVersion int `json:"cluster_version,omitempty"`
	Unsettled
}

// App is one of a server's.
type App struct {
	State drain.State `json:"state"`
	// PID is 0 while it has no process.
	PID int `json:"pid"`
	// Program is the first word of its command. The others may be secrets.
	Program string `json:"program"`
	Folder  string `json:"folder"`
	Slot    int    `json:"slot"`
	Port    int    `json:"port,omitempty"`
}

// Crashes are the latest in a row.
type Crashes struct {
	Count        int `json:"count"`
	LastExitCode int `json:"last_exit_code"`
	// NextStartIn is nil except in the pause after one.
	NextStartIn *wire.Duration `json:"next_start_in,omitempty"`
}

// Active counts the work under way.
type Active struct {
	Requests     int `json:"requests"`
	Sessions     int `json:"sessions"`
	Transactions int `json:"transactions"`
	// Queued waits at a gate for the app to restart; HandedOver is served by a peer.
	Queued     int `json:"held"`
	HandedOver int `json:"handed_over"`
}

// Unsettled lists the transactions that need somebody's attention.
type Unsettled struct {
	InDoubt   []Doubt `json:"in_doubt"`
	Heuristic []Doubt `json:"heuristic"`
	Expired   []Doubt `json:"expired"`
}

// A Doubt is one transaction, or with Count all that the probe named ID sees.
type Doubt struct {
	ID     string        `json:"id"`
	Owner  string        `json:"owner,omitempty"`
	Member string        `json:"member,omitempty"`
	Age    wire.Duration `json:"age,omitempty"`
	Count  int           `json:"count,omitempty"`
	// Error says why the probe's count is not known.
	Error string `json:"error,omitempty"`
}
