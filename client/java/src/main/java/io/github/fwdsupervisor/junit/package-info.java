/** A real supervisor for an app's tests. Only this package needs JUnit Jupiter, which the app brings. */
package io.github.fwdsupervisor.junit;
