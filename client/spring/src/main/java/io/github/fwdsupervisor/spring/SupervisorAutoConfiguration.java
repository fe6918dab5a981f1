package io.github.fwdsupervisor.spring;

import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorBuilder;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Properties;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.util.ClassUtils;

/**
 * Makes a {@link Supervisor} whose locks join Spring's transactions, and a lock registry and a health indicator if the app has Spring
 * Integration and Actuator. Its properties are {@code fwdsupervisor.socket}, {@code fwdsupervisor.connect-timeout} and
 * {@code fwdsupervisor.release-without-waiting}.
 */
@AutoConfiguration
@Import({SupervisorHealth.Boot3.class, SupervisorHealth.Boot4.class})
public class SupervisorAutoConfiguration {
  @Bean
  @ConditionalOnMissingBean
  Supervisor fwdsupervisor(Environment environment) {
    Binder properties = Binder.get(environment);
    SupervisorBuilder builder = Supervisor.builder().joinTransactions(true);
    properties.bind(SupervisorBuilder.SOCKET_PROPERTY, String.class).map(Path::of).ifBound(builder::socket);
    properties.bind("fwdsupervisor.connect-timeout", Duration.class).ifBound(builder::timeout);
    properties.bind("fwdsupervisor.release-without-waiting", Boolean.class).ifBound(builder::releaseWithoutWaiting);
    String url = properties.bind("spring.datasource.url", String.class).orElse("");
    if (url.startsWith("jdbc:postgresql:") && ClassUtils.isPresent("org.springframework.jdbc.datasource.DriverManagerDataSource", null)) {
      Unpooled.settleThrough(builder, url, properties);
    }
    return builder.connect();
  }

  /** The app's pool may be emptied by the threads that wait for a dead member's locks. */
  private static final class Unpooled {
    static void settleThrough(SupervisorBuilder builder, String url, Binder properties) {
      Properties settings = new Properties();
      settings.setProperty("socketTimeout", "10");
      properties.bind("spring.datasource.username", String.class).ifBound(user -> settings.setProperty("user", user));
      properties.bind("spring.datasource.password", String.class).ifBound(password -> settings.setProperty("password", password));
      builder.settleThrough(new DriverManagerDataSource(url, settings));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(LockRegistry.class)
  static class Locks {
    @Bean
    @ConditionalOnMissingBean
    LockRegistry fwdsupervisorLockRegistry(Supervisor supervisor) {
      return key -> supervisor.getLock(key.toString());
    }
  }
}
