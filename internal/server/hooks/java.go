package hooks

import (
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
)

func (s *Stack) javaRequestsHook() drain.Hook {
	return drain.Hook{
		Name:      "java requests",
		Layer:     drain.Entrance,
		Essential: true,
		Suspend:   inTurn(s.setJavaMode(jvm.Refusing), s.Java.AwaitRequests),
		Resume:    s.setJavaMode(jvm.Running),
	}
}

func (s *Stack) setJavaMode(mode jvm.Mode) drain.Action {
	return do(func() { s.Java.SetMode(mode) })
}
