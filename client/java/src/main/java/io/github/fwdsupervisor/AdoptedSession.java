package io.github.fwdsupervisor;

import java.util.Map;

/**
 * A durable session that an earlier app has left.
 *
 * @param session the session, with the id that it always had
 * @param name the name that it was opened with
 * @param locks one open lock for each key that it holds, under a new token; a prefix is listed as its text and {@code *}
 */
public record AdoptedSession(Session session, String name, Map<String, RecordLock> locks) {}
