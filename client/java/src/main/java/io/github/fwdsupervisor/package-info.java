/**
 * The client of fwdsupervisor's local API. Begin with {@link io.github.fwdsupervisor.Supervisor#connect()}.
 *
 * <p>Any call that reaches the supervisor may throw {@link io.github.fwdsupervisor.SupervisorException}. Only those
 * that declare {@link java.lang.InterruptedException} heed an interrupt; the others finish and leave the flag set.
 * Listeners run on daemon threads of the client, and may call it.
 */
package io.github.fwdsupervisor;
