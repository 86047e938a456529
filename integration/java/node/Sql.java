import com.zaxxer.hikari.HikariDataSource;
import java.util.Map;
import java.util.TimeZone;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.provider.jdbctemplate.JdbcTemplateLockProvider;
import org.springframework.jdbc.core.JdbcTemplate;

/** Creates a table and opens JdbcTemplateLockProvider on it. */
public final class Sql implements Node.Store {
    @Override
    public LockProvider open(Map<String, String> args) throws Exception {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(args.get("url"));
        pool.setUsername(args.get("user"));
        pool.setPassword(args.get("password"));
        pool.setMaximumPoolSize(1);
        JdbcTemplate jdbc = new JdbcTemplate(pool);
        jdbc.execute(args.get("create"));

        var builder = JdbcTemplateLockProvider.Configuration.builder();
        builder.withJdbcTemplate(jdbc).withTableName(args.get("table"));
        String[] mode = args.get("mode").split(" ");
        switch (mode[0]) {
            case "" -> {}
            case "withTimeZone" -> builder.withTimeZone(TimeZone.getTimeZone(mode[1]));
            // By reflection, since older releases lack forceUtcTimeZone.
            default -> builder.getClass().getMethod(mode[0]).invoke(builder);
        }
        return new JdbcTemplateLockProvider(builder.build());
    }
}
