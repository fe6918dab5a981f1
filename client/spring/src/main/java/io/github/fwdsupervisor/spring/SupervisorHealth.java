package io.github.fwdsupervisor.spring;

import io.github.fwdsupervisor.State;
import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorException;
import java.util.Map;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The health indicator's answer. Spring Boot 4 has moved the types that carry it. */
record SupervisorHealth(String status, Map<String, String> details) {
  private static final String BEAN = "fwdsupervisorHealthIndicator";

  /** It ignores the supervisor's readiness, which may be waiting for this very answer. */
  static SupervisorHealth of(Supervisor supervisor) {
    try {
      State state = supervisor.state();
      String status = switch (state) {
        case STARTING, RUNNING -> "UP";
        case FENCED -> "DOWN";
        case UNKNOWN -> "UNKNOWN";
        default -> "OUT_OF_SERVICE";
      };
      return new SupervisorHealth(status, Map.of("state", state.name()));
    } catch (SupervisorException e) {
      return new SupervisorHealth("DOWN", Map.of("error", e.getMessage()));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(org.springframework.boot.actuate.health.HealthIndicator.class)
  static class Boot3 {
    @Bean(BEAN)
    @ConditionalOnMissingBean(name = BEAN)
    org.springframework.boot.actuate.health.HealthIndicator indicator(Supervisor supervisor) {
      return () -> {
        SupervisorHealth health = of(supervisor);
        return org.springframework.boot.actuate.health.Health.status(health.status).withDetails(health.details).build();
      };
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(org.springframework.boot.health.contributor.HealthIndicator.class)
  static class Boot4 {
    @Bean(BEAN)
    @ConditionalOnMissingBean(name = BEAN)
    org.springframework.boot.health.contributor.HealthIndicator indicator(Supervisor supervisor) {
      return () -> {
        SupervisorHealth health = of(supervisor);
        return org.springframework.boot.health.contributor.Health.status(health.status).withDetails(health.details).build();
      };
    }
  }
}
