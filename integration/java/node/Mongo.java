import com.mongodb.ConnectionString;
import com.mongodb.client.MongoClients;
import java.util.Map;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.provider.mongo.MongoLockProvider;

/** Opens MongoLockProvider on the URL's database, with its default collection. */
public final class Mongo implements Node.Store {
    @Override
    public LockProvider open(Map<String, String> args) {
        ConnectionString url = new ConnectionString(args.get("url"));
        return new MongoLockProvider(MongoClients.create(url).getDatabase(url.getDatabase()));
    }
}
