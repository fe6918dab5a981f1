module github.com/fwdsupervisor/fwdsupervisor/bench

go 1.26.8
