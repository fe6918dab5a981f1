// Package supervise runs an app as a whole process tree, and runs hooks beside it.
//
//	supervisor (Reaper)
//	├── hooks and probes (Reaper.Run)
//	└── guard (Reaper.Start)
//	    ├── the app's direct child
//	    └── orphans: workers and daemons whose parent has gone
//
// The guard is this binary, executed again. It is a subreaper, so nothing that
// the app starts can leave it: the tree is the guard's descendants, and is empty
// when the guard has no child. It kills the tree if the supervisor dies or lets
// a deadline pass. If the guard dies, the supervisor inherits the tree and kills it.
// A hook has no guard: the kernel kills its process group if the supervisor dies.
//
// The package needs Linux with /proc mounted.
package supervise
