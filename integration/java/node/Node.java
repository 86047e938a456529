import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.KeepAliveLockProvider;

/**
 * Takes and frees ShedLock's locks as its standard input says, until that ends.
 *
 * <p>A request is a line of tab-separated fields: an id, a command, and key=value arguments. The
 * reply is the id and "yes", "no" or an exception. Requests are served concurrently. A provider or
 * lock goes by the id of the request that made it.
 */
public final class Node {
    /** Opens one kind of provider. The "class" argument of "open" names an implementation. */
    public interface Store {
        LockProvider open(Map<String, String> args) throws Exception;
    }

    private final Map<String, LockProvider> providers = new ConcurrentHashMap<>();
    private final Map<String, SimpleLock> locks = new ConcurrentHashMap<>();
    private final ScheduledExecutorService renewals = Executors.newScheduledThreadPool(8);

    public static void main(String[] unused) throws Exception {
        Node node = new Node();
        ExecutorService workers = Executors.newCachedThreadPool();
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
                .lines()
                .forEach(line -> workers.execute(() -> System.out.println(node.answer(line.split("\t")))));
        System.exit(0);
    }

    private String answer(String[] fields) {
        Map<String, String> args = new HashMap<>();
        for (int i = 2; i < fields.length; i++) {
            String[] pair = fields[i].split("=", 2);
            args.put(pair[0], pair[1]);
        }
        try {
            return fields[0] + (serve(fields[0], fields[1], args) ? "\tyes" : "\tno");
        } catch (Exception | LinkageError e) {
            return fields[0] + "\t" + (e + "; caused by " + e.getCause()).replaceAll("\\s+", " ");
        }
    }

    private boolean serve(String id, String command, Map<String, String> args) throws Exception {
        switch (command) {
            case "open" -> {
                Store store = (Store) Class.forName(args.get("class")).getConstructor().newInstance();
                providers.put(id, store.open(args));
            }
            case "lock" -> {
                LockProvider provider = providers.get(args.get("provider"));
                if (Boolean.parseBoolean(args.get("keepAlive"))) {
                    provider = keepAlive((ExtensibleLockProvider) provider);
                }
                provider.lock(new LockConfiguration(
                                Instant.ofEpochMilli(System.currentTimeMillis()),
                                args.get("name"),
                                Duration.ofMillis(Long.parseLong(args.get("atMost"))),
                                Duration.ofMillis(Long.parseLong(args.get("atLeast")))))
                        .ifPresent(lock -> locks.put(id, lock));
                return locks.containsKey(id);
            }
            case "unlock" -> locks.remove(args.get("lock")).unlock();
            default -> throw new IllegalArgumentException("unknown command " + command);
        }
        return true;
    }

    /** The public constructor refuses leases under 30 seconds, which a test cannot wait for. */
    private LockProvider keepAlive(ExtensibleLockProvider provider) throws ReflectiveOperationException {
        var constructor = KeepAliveLockProvider.class.getDeclaredConstructor(
                ExtensibleLockProvider.class, ScheduledExecutorService.class, Duration.class);
        constructor.setAccessible(true);
        return constructor.newInstance(provider, renewals, Duration.ZERO);
    }
}
