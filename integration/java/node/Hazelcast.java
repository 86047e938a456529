import com.hazelcast.client.HazelcastClient;
import com.hazelcast.client.config.ClientConfig;
import com.hazelcast.map.IMap;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.hazelcast4.HazelcastLock;

/** Stands in for HazelcastLockProvider: the same map, key lock and value, through Hazelcast's own client. */
public final class Hazelcast implements Node.Store {
    private IMap<String, HazelcastLock> map;

    @Override
    public LockProvider open(Map<String, String> args) {
        ClientConfig config = new ClientConfig().setProperty("hazelcast.logging.type", "none");
        config.getNetworkConfig().addAddress(args.get("addr")).getAutoDetectionConfig().setEnabled(false);
        map = HazelcastClient.newHazelcastClient(config).getMap("shedlock_storage");
        return this::lock;
    }

    private Optional<SimpleLock> lock(LockConfiguration config) {
        return underKeyLock(config.getName(), stored -> {
            if (stored != null && stored.timeToLive.isAfter(Instant.now())) {
                return Optional.empty();
            }
            HazelcastLock lock = new HazelcastLock();
            lock.name = config.getName();
            lock.lockAtLeastUntil = config.getLockAtLeastUntil();
            lock.timeToLive = lock.lockAtMostUntil = config.getLockAtMostUntil();
            map.put(lock.name, lock);
            return Optional.of(() -> underKeyLock(lock.name, this::unlock));
        });
    }

    /** Like ShedLock, it goes by the stored value alone, also for the name. */
    private Void unlock(HazelcastLock stored) {
        if (stored != null && stored.lockAtLeastUntil.isAfter(Instant.now())) {
            stored.timeToLive = stored.lockAtLeastUntil;
            map.put(stored.name, stored);
        } else if (stored != null) {
            map.delete(stored.name);
        }
        return null;
    }

    private <T> T underKeyLock(String name, Function<HazelcastLock, T> step) {
        map.lock(name, 30, TimeUnit.SECONDS);
        try {
            return step.apply(map.get(name));
        } finally {
            map.unlock(name);
        }
    }
}
