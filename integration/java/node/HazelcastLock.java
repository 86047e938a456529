package net.javacrumbs.shedlock.provider.hazelcast4;

import java.io.Serializable;
import java.time.Instant;

/** Has the name, the fields and the serial version of the value that ShedLock's Hazelcast provider stores. */
public final class HazelcastLock implements Serializable {
    private static final long serialVersionUID = -2585138281459638037L;

    public String name;
    public Instant lockAtLeastUntil;
    public Instant lockAtMostUntil;
    public Instant timeToLive;
}
